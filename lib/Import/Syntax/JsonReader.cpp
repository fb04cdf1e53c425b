//===- JsonReader.cpp - Reading a JSON trace ------------------------------===//

#include "Syntax/JsonDocument.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer::syntax {

/// A misspelt key must not be ignored. Any object may hold a "comment".
static void allowKeys(const Node &json, ArrayRef<StringRef> keys) {
  for (const Node &member : members(json))
    if (member.key != "comment" && !llvm::is_contained(keys, member.key))
      refuseAt(member.loc, "unknown key '{0}'; expected one of: {1}",
               member.key, llvm::join(keys, ", "));
}

static Node readValue(const Node &json);

static void readItems(ArrayRef<Node> items, Node &parent) {
  for (const Node &item : items)
    parent.items.emplace_back(readValue(item)).key = item.key;
}

static Node readCall(const Node &json) {
  const Node &op = get(json, "op");
  Node call{.kind = Node::Kind::Call,
            .loc = op.loc,
            .name = literal<std::string>(op, "an operation's name")};
  if (const Node *args = find(json, "args"))
    readItems(array(*args), call);
  if (const Node *kwargs = find(json, "kwargs"))
    readItems(members(*kwargs), call);
  return call;
}

template <typename T>
static T readSpeltNumber(const Node &json) {
  const auto &text = literal<std::string>(json, "a number in quotes");
  T value;
  if constexpr (std::is_integral_v<T>) {
    if (llvm::to_integer(text, value, 10))
      return value;
  } else if (!text.empty() && llvm::to_float(text, value)) {
    return value;
  }
  refuseAt(json.loc, "'{0}' is not a 64-bit {1}", text, json.key);
}

/// An object with one key, which says what kind of value it is.
static Node readTagged(const Node &json) {
  allowKeys(json, {"str", "int", "float", "list", "dict", "op"});
  if (json.items.size() != 1 || json.items.front().key == "comment")
    refuseAt(json.loc, "a value's object must have exactly one key");
  const Node &content = json.items.front();
  Node node{.loc = json.loc};
  if (content.key == "str") {
    node.literal = literal<std::string>(content, "a string");
  } else if (content.key == "int") {
    node.literal = readSpeltNumber<int64_t>(content);
  } else if (content.key == "float") {
    node.literal = readSpeltNumber<double>(content);
  } else if (content.key == "list") {
    node.kind = Node::Kind::List;
    readItems(array(content), node);
  } else {
    node.kind = Node::Kind::Dict;
    readItems(members(content), node);
  }
  return node;
}

static Node readValue(const Node &json) {
  if (const auto *name = literalIf<std::string>(json))
    return {.kind = Node::Kind::Name, .loc = json.loc, .name = *name};
  if (json.kind == Node::Kind::Literal)
    return {.loc = json.loc, .literal = json.literal};
  if (json.kind == Node::Kind::List) {
    Node tuple{.kind = Node::Kind::Tuple, .loc = json.loc};
    readItems(json.items, tuple);
    return tuple;
  }
  if (!find(json, "op"))
    return readTagged(json);
  allowKeys(json, {"op", "args", "kwargs"});
  return readCall(json);
}

static std::vector<std::string> readSizes(const Node &json) {
  std::vector<std::string> texts;
  for (const Node &item : array(json)) {
    const auto *text = literalIf<std::string>(item);
    texts.push_back(
        text ? *text
             : std::to_string(literal<int64_t>(
                   readValue(item), "an integer or an expression in quotes")));
  }
  return texts;
}

static Type readTensorType(const Node &json) {
  allowKeys(json, {"name", "dtype", "shape", "strides", "key", "unaliased"});
  const Node &dtype = get(json, "dtype");
  StringRef name = literal<std::string>(dtype, "a dtype");
  name.consume_front("torch.");
  std::optional<DType> parsed = parseDType(name);
  if (!parsed)
    refuseAt(dtype.loc, "unsupported dtype '{0}'", name);
  Type type{.loc = json.loc,
            .dtype = *parsed,
            .sizeTexts = readSizes(get(json, "shape"))};
  if (const Node *strides = find(json, "strides"))
    type.strideTexts = readSizes(*strides);
  type.readTexts();
  return type;
}

static Type readType(const Node &json) {
  if (const Node *value = find(json, "value")) {
    allowKeys(json, {"name", "value"});
    Node constant = readValue(*value);
    if (constant.kind != Node::Kind::Literal)
      refuseAt(value->loc, "expected a constant");
    return {.kind = Type::Kind::Constant,
            .loc = json.loc,
            .dtype = literalIf<bool>(constant)      ? DType::Bool
                     : literalIf<int64_t>(constant) ? DType::I64
                                                    : DType::F64,
            .constant = constant.literal};
  }
  const Node *kind = find(json, "type");
  if (!kind)
    return readTensorType(json);
  StringRef name = literal<std::string>(*kind, "a type");
  if (const Node *size = name == "int" ? find(json, "size") : nullptr) {
    allowKeys(json, {"name", "type", "size"});
    return {
        .kind = Type::Kind::SymbolicInt,
        .loc = size->loc,
        .dtype = DType::I64,
        .sizeTexts = {literal<std::string>(*size, "an expression in quotes")}};
  }
  allowKeys(json, {"name", "type"});
  if (name == "collection")
    return {.kind = Type::Kind::Collection, .loc = json.loc};
  if (!llvm::is_contained({"bool", "int", "float"}, name))
    refuseAt(kind->loc, "expected 'bool', 'int', 'float' or 'collection'");
  return parseType(name, json.loc);
}

static Binding readBinding(const Node &json) {
  if (const auto *name = literalIf<std::string>(json))
    return {*name, json.loc};
  const Node &name = get(json, "name");
  const Node *key = find(json, "key"), *unaliased = find(json, "unaliased");
  return {literal<std::string>(name, "a name"), name.loc, readType(json),
          key ? literal<std::string>(*key, "a key in quotes") : "",
          unaliased && literal<bool>(*unaliased, "true or false")};
}

static Dimension readDimension(const Node &json) {
  allowKeys(json, {"size", "name", "min", "max"});
  Dimension dimension{
      literal<std::string>(get(json, "size"), "an expression in quotes")};
  if (const Node *name = find(json, "name"))
    dimension.name = literal<std::string>(*name, "a name");
  for (auto [key, end] : {std::pair("min", &dimension.range.min),
                          std::pair("max", &dimension.range.max)})
    if (const Node *value = find(json, key))
      *end = literal<int64_t>(readValue(*value), "an integer");
  return dimension;
}

static Statement readStatement(const Node &json) {
  const Node *value = find(json, "value"), *results = find(json, "results");
  StringRef resultKey = results ? "results" : "result";
  if (value)
    allowKeys(json, {resultKey, "value"});
  else
    allowKeys(json, {resultKey, "op", "args", "kwargs", "decomposition"});
  Statement statement{.unpacks = results != nullptr,
                      .value = value ? readValue(*value) : readCall(json)};
  if (const Node *targets = find(json, resultKey))
    for (const Node &target : results ? array(*results) : *targets)
      statement.targets.push_back(readBinding(target));
  if (const Node *children = find(json, "decomposition"))
    for (const Node &child : array(*children))
      statement.decomposition.push_back(readStatement(child));
  return statement;
}

static Graph readGraph(const Node &json, ArrayRef<StringRef> furtherKeys = {}) {
  SmallVector<StringRef, 8> keys = {"version", "parameters", "calls",
                                    "return",  "graphs",     "$schema"};
  llvm::append_range(keys, furtherKeys);
  allowKeys(json, keys);
  Graph graph{.name = json.key, .loc = json.loc};
  for (const Node &parameter : array(get(json, "parameters")))
    graph.parameters.push_back(readBinding(parameter));
  for (const Node &call : array(get(json, "calls")))
    graph.body.push_back(readStatement(call));
  graph.result = readValue(get(json, "return"));
  if (const Node *graphs = find(json, "graphs"))
    for (const Node &nested : members(*graphs))
      graph.nested.push_back(readGraph(nested));
  return graph;
}

Program parseJson(StringRef text) {
  Node json = parseJsonDocument(text);
  const Node &version = get(json, "version");
  if (int64_t number = literal<int64_t>(version, "an integer");
      number != jsonVersion)
    refuseAt(version.loc,
             "this trace has version {0}, but only {1} is known{2}", number,
             jsonVersion,
             number > jsonVersion ? "; it needs a newer thunderc" : "");
  Program program{.computation =
                      readGraph(json, {"prologue", "epilogue", "dimensions",
                                       "arguments", "keywords"})};
  if (const Node *dimensions = find(json, "dimensions"))
    for (const Node &dimension : array(*dimensions))
      program.computation.dimensions.push_back(readDimension(dimension));
  if (const Node *prologue = find(json, "prologue"))
    program.prologue = readGraph(*prologue);
  if (const Node *epilogue = find(json, "epilogue")) {
    get(json, "prologue");
    program.epilogue = readGraph(*epilogue);
  }
  if (const Node *keywords = find(json, "keywords");
      keywords || find(json, "arguments")) {
    const Node &arguments = get(json, "arguments");
    if (program.prologue)
      refuseAt(arguments.loc, "a trace with a prologue has no 'arguments'");
    readItems(members(arguments), program.interface.emplace().arguments);
    if (keywords)
      readItems(members(*keywords), program.interface->keywords);
  }
  return program;
}

} // namespace thunderc::importer::syntax
