//===- Graphs.cpp - An archive's graphs -----------------------------------===//

#include "Archive/Graphs.h"

#include "Archive/Schema.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

namespace thunderc::importer::archive {
using namespace syntax;

namespace {

/// The kinds of `Argument` that are lists, and the kinds of their items. An
/// item with no kind is a union that states its own.
constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> lists[] = {
    {"as_tensors", "as_tensor"}, {"as_nested_tensors", "as_tensors"},
    {"as_ints", "as_int"},       {"as_int_lists", "as_ints"},
    {"as_floats", "as_float"},   {"as_float_lists", "as_floats"},
    {"as_bools", "as_bool"},     {"as_strings", "as_string"},
    {"as_sym_ints", ""},         {"as_sym_floats", ""},
    {"as_sym_bools", ""},        {"as_optional_tensors", ""}};

constexpr std::pair<llvm::StringLiteral, std::string (*)(const Node &)>
    enumerations[] = {{"as_scalar_type", dtypeName},
                      {"as_memory_format", memoryFormatName},
                      {"as_layout", layoutName}};

double floatOf(const Node &json) {
  double value = 0;
  // JSON has no infinities and no NaN.
  if (const auto *text = literalIf<std::string>(json);
      text && !text->empty() && llvm::to_float(*text, value))
    return value;
  if (const auto *integer = literalIf<int64_t>(json))
    return static_cast<double>(*integer);
  return literal<double>(json, "a float");
}

/// The archive names a function by the module that defines it.
std::string calleeOf(StringRef target) {
  if (target.consume_front("_operator."))
    return ("operator." + target).str();
  target.consume_front("builtins.");
  return target.str();
}

class GraphReader {
public:
  GraphReader(const Node &json, Origins &origins)
      : json(json), origins(origins), loc(origins.whole()) {
    for (const Node &type : members(get(json, "tensor_values")))
      tensors[type.key] = &type;
    for (const Node &size : members(get(json, "sym_int_values")))
      sizes[size.key] = &size;
  }

  Graph read() {
    graph.loc = loc;
    for (const Node &input : array(get(json, "inputs")))
      graph.parameters.push_back(parameter(input));
    for (const Node &node : array(get(json, "nodes")))
      statement(node);
    graph.result = {.kind = Node::Kind::Tuple, .loc = loc};
    for (const Node &output : array(get(json, "outputs")))
      graph.result.items.push_back(value("", output));
    if (const Node *isSingle = optional(json, "is_single_tensor_return");
        isSingle && flagOf(*isSingle) && graph.result.items.size() == 1)
      graph.result = Node(graph.result.items.front());
    return std::move(graph);
  }

private:
  Node named(const llvm::Twine &name) const {
    return {.kind = Node::Kind::Name, .loc = loc, .name = name.str()};
  }
  Node constant(Node::Literal value) const {
    return {.loc = loc, .literal = std::move(value)};
  }
  Node call(std::string callee, std::vector<Node> operands = {}) const {
    return {.kind = Node::Kind::Call,
            .loc = loc,
            .name = std::move(callee),
            .items = std::move(operands)};
  }

  /// With no `kind`, this takes a union, which states its own.
  Node value(StringRef kind, const Node &content) {
    if (llvm::is_contained({"", "as_sym_int", "as_sym_float", "as_sym_bool",
                            "as_optional_tensor"},
                           kind))
      return value(variantOf(content).key.empty() ? "?"
                                                  : variantOf(content).key,
                   variantOf(content));
    for (auto [list, itemKind] : lists)
      if (kind == list) {
        Node node{.kind = Node::Kind::List, .loc = loc};
        for (const Node &item : array(content))
          node.items.push_back(value(itemKind, item));
        return node;
      }
    for (auto [enumeration, nameOf] : enumerations)
      if (kind == enumeration)
        return named("torch." + nameOf(content));
    if (kind == "as_tensor")
      return named(textOf(get(content, "name")));
    if (kind == "as_name" || kind == "as_operator")
      return named(textOf(content));
    if (kind == "as_none")
      return constant({});
    if (kind == "as_bool")
      return constant(flagOf(content));
    if (kind == "as_int")
      return constant(integerOf(content));
    if (kind == "as_float")
      return constant(floatOf(content));
    if (kind == "as_string")
      return constant(literal<std::string>(content, "a string"));
    if (kind == "as_complex")
      return call("complex", {constant(floatOf(get(content, "real"))),
                              constant(floatOf(get(content, "imag")))});
    if (kind == "as_device")
      return call("device", {constant(textOf(get(content, "type")))});
    if (kind == "as_graph")
      return nested(content);
    if (kind == "as_custom_obj")
      refuseAt(loc,
               "'{0}' is an object of the class {1}, which is stored as a "
               "pickle; a library takes only tensors and numbers",
               textOf(get(content, "name")), textOf(get(content, "class_fqn")));
    refuseAt(loc, "an argument of the kind '{0}' is not supported", kind);
  }

  Node nested(const Node &content) {
    const std::string &name = textOf(get(content, "name"));
    if (nestedNames.insert(name).second)
      graph.nested.emplace_back(readGraph(get(content, "graph"), origins))
          .name = name;
    return named("self." + name);
  }

  Binding parameter(const Node &input) {
    Node given = value("", input);
    if (given.kind == Node::Kind::Literal)
      return {std::to_string(graph.parameters.size()),
              loc,
              {.kind = Type::Kind::Constant,
               .loc = loc,
               .constant = given.literal}};
    StringRef kind = variantOf(input).key;
    SMLoc own = origins.add(given.name, "");
    Type type{.kind = Type::Kind::Number,
              .loc = own,
              .dtype = kind == "as_sym_bool" ? DType::Bool : DType::F64};
    if (kind == "as_tensor" && tensors.contains(given.name))
      type = tensorType(*tensors.at(given.name), own);
    else if (kind == "as_sym_int" && sizes.contains(given.name))
      type = {.kind = Type::Kind::SymbolicInt,
              .loc = own,
              .dtype = DType::I64,
              .sizeTexts = {sizeText(*sizes.at(given.name))}};
    else if (kind != "as_sym_bool" && kind != "as_sym_float")
      refuseAt(input.loc, "expected a tensor or a number, with its type");
    return {given.name, own, type};
  }

  /// Gives a call's results their names. FX names a collection too, and takes
  /// each item that is used by `getitem`.
  void define(const Node &result, Node value, std::string collection) {
    Statement &statement = graph.body.emplace_back();
    statement.value = std::move(value);
    if (result.kind == Node::Kind::Literal)
      return;
    if (result.kind == Node::Kind::Name) {
      Binding &target = statement.targets.emplace_back(result.name, loc);
      if (const Node *type = tensors.lookup(result.name))
        target.type = tensorType(*type, loc);
      return;
    }
    statement.targets.push_back({collection, loc});
    for (auto [index, item] : llvm::enumerate(result.items))
      if (item.kind != Node::Kind::Literal &&
          !StringRef(item.name).contains("_unused_"))
        define(item,
               call("operator.getitem",
                    {named(collection), constant(int64_t(index))}),
               collection + "[" + std::to_string(index) + "]");
  }

  /// A name, a list of them, or None.
  Node resultsOf(const Node &node) {
    Node results{.kind = Node::Kind::List};
    for (const Node &output : array(get(node, "outputs")))
      results.items.push_back(value("", output));
    if (results.items.size() != 1)
      return results.items.empty() ? constant({}) : results;
    const Node *isBare = optional(node, "is_hop_single_tensor_return");
    bool isTuple = isBare && !flagOf(*isBare) &&
                   results.items.front().kind == Node::Kind::Name;
    return isTuple ? results : results.items.front();
  }

  void statement(const Node &node) {
    constexpr int64_t keywordKind = 2;
    // Older archives name only the results.
    const Node *ownName = optional(node, "name");
    std::string name =
        ownName ? textOf(*ownName) : "#" + std::to_string(graph.body.size());
    const Node *stack = optional(get(node, "metadata"), "stack_trace");
    llvm::SaveAndRestore enter(
        loc, origins.add(name, stack ? literal<std::string>(*stack, "a string")
                                     : ""));
    Node value = call(calleeOf(textOf(get(node, "target"))));
    for (const Node &input : array(get(node, "inputs"))) {
      Node operand = this->value("", get(input, "arg"));
      const std::string &parameter = textOf(get(input, "name"));
      if (parameter == "pin_memory" && operand.literal == Node::Literal(true))
        refuseAt(loc, "pinned memory is not supported");
      if (integerOf(get(input, "kind")) == keywordKind)
        operand.key = parameter;
      if (!value.items.empty() && !value.items.back().key.empty() &&
          (operand.key.empty() ||
           llvm::is_contained(
               llvm::map_range(value.items, std::mem_fn(&Node::key)),
               operand.key)))
        refuseAt(input.loc, "expected a keyword argument with a new name");
      value.items.push_back(std::move(operand));
    }
    define(resultsOf(node), std::move(value), name);
  }

  const Node &json;
  Origins &origins;
  /// That of the node that is being read.
  SMLoc loc;
  llvm::StringMap<const Node *> tensors, sizes;
  llvm::StringSet<> nestedNames;
  Graph graph;
};

} // namespace

Graph readGraph(const Node &json, Origins &origins) {
  return GraphReader(json, origins).read();
}

} // namespace thunderc::importer::archive
