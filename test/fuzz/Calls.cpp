//===- Calls.cpp - Mutations that know the table of operations ------------===//

#include "Mutations.h"

#include "Table/Table.h"

#include "llvm/ADT/StringExtras.h"

using namespace thunderc;
using namespace thunderc::fuzz;
using importer::Parameter;
using importer::Row;
using importer::Table;

namespace {
struct Callable {
  /// As a trace spells it.
  std::string name;
  const Row *row;
};

/// Makes up the arguments of one call.
struct Caller {
  std::string arguments(const Row &row);

  Dice &dice;
  /// The trace's values so far.
  SmallVector<StringRef> values;
  /// The start of each new name.
  std::string prefix;
  /// Further parameters for the trace, each after a comma.
  std::string parameters = {};

  /// What most new tensors are like, so that they go together.
  SmallVector<std::string> shape = {};
  std::string dtype = {};

private:
  std::string tensor(StringRef role);
  std::string single(const Parameter &parameter);
  std::string argument(const Parameter &parameter);
};
} // namespace

static const std::vector<Callable> &callables() {
  static const std::vector<Callable> all = [] {
    std::vector<Callable> found;
    for (StringRef name : Table::get().names())
      for (Table::Overload overload : Table::get().overloads(name)) {
        auto [scope, leaf] = name.split('.');
        found.push_back({scope == "aten" ? (name + "." + overload.name).str()
                         : scope == "thunder" ? "prims." + leaf.str()
                         : scope == "python"  ? leaf.str()
                                              : name.str(),
                         overload.row});
      }
    return found;
  }();
  return all;
}

std::string fuzz::similarOperation(StringRef name, Dice &dice) {
  name.consume_front("torch.ops.");
  auto own = llvm::find_if(callables(), [&](const Callable &each) {
    return each.name == name || StringRef(each.name).rsplit('.').first == name;
  });
  if (own == callables().end() || !name.contains('.'))
    return "";
  auto required = [](const Callable &each) {
    SmallVector<Parameter::Type> types;
    for (const Parameter &parameter : each.row->schema().parameters())
      if (!parameter.defaultValue)
        types.push_back(parameter.type);
    return types;
  };
  return dice
      .pick(llvm::to_vector<0>(llvm::make_filter_range(
          callables(),
          [&, types = required(*own)](const Callable &each) {
            return required(each) == types;
          })))
      .name;
}

std::string Caller::tensor(StringRef role) {
  if (!values.empty() && !dice.oneIn(3))
    return (dice.oneIn(2) ? values.back() : dice.pick(values)).str();
  SmallVector<std::string> sizes = shape;
  if (dice.oneIn(4))
    sizes.erase(sizes.begin(), sizes.begin() + dice.below(sizes.size() + 1));
  if (!sizes.empty() && dice.oneIn(8))
    sizes[dice.below(sizes.size())] = dice.size();
  std::string type = dice.oneIn(10) ? dice.word(shortDtypes)
                     : role.contains("ind") || role == "target" ? "i64"
                     : role == "mask" || role == "condition"    ? "b8"
                                                                : dtype;
  type += "[" + llvm::join(sizes, ", ") + "]";
  if (dice.oneIn(8)) {
    for (std::string &stride : sizes)
      stride = dice.size();
    type += "[" + llvm::join(sizes, ", ") + "]";
  }
  std::string name = prefix + "_" + std::to_string(parameters.size());
  parameters += ", " + name + ": \"" + type + "\"";
  return name;
}

std::string Caller::single(const Parameter &parameter) {
  using Type = Parameter::Type;
  if (parameter.hasOptionalItems && dice.oneIn(3))
    return "None";
  Type type = parameter.type;
  if (type == Type::Any || dice.oneIn(50))
    type = static_cast<Type>(dice.below(llvm::to_underlying(Type::Any)));
  switch (type) {
  case Type::Tensor:
    return tensor(parameter.name);
  case Type::Scalar:
    return dice.oneIn(8)   ? dice.word("True 2j inf nan")
           : dice.oneIn(2) ? dice.real()
                           : dice.integer();
  case Type::Int:
    if (parameter.spelling.starts_with("Sym") && dice.oneIn(8))
      return "aten.sym_size.int(" + tensor("") + ", 0)";
    return parameter.name.contains("dim") || dice.oneIn(2) ? dice.integer()
                                                           : dice.size();
  case Type::Float:
    return dice.oneIn(8) ? dice.word("inf -inf nan") : dice.real();
  case Type::Bool:
    return dice.word("True False");
  case Type::String:
    return "'" +
           dice.word("none sum mean prod amax add tanh floor trunc left same "
                     "valid constant reflect circular nearest bilinear ortho "
                     "linear ij ij,jk->ik ...i,...i ii->i") +
           "'";
  case Type::DType:
    return "torch." + dice.word(longDtypes);
  case Type::MemoryFormat:
    return "torch." +
           dice.word("contiguous_format preserve_format channels_last");
  default:
    return "torch.strided";
  }
}

std::string Caller::argument(const Parameter &parameter) {
  if (parameter.isOptional && dice.oneIn(3))
    return "None";
  if (!parameter.isList)
    return single(parameter);
  SmallVector<std::string> items(parameter.repeat && !dice.oneIn(8)
                                     ? parameter.repeat
                                 : dice.oneIn(3) ? shape.size()
                                                 : dice.below(4));
  for (std::string &item : items)
    item = single(parameter);
  std::string joined = llvm::join(items, ", ");
  return parameter.isVariadic ? joined : "[" + joined + "]";
}

std::string Caller::arguments(const Row &row) {
  dtype = dice.oneIn(3) ? dice.word(shortDtypes) : "f32";
  shape.resize(dice.below(6));
  bool isSymbolic = dice.oneIn(4);
  for (std::string &size : shape)
    size = isSymbolic && dice.oneIn(2) ? dice.word("s0 s1") : dice.size();

  SmallVector<std::string> written;
  bool needsKeywords = false;
  for (const Parameter &parameter : row.schema().parameters()) {
    bool isLeftOut = parameter.defaultValue && !dice.oneIn(3);
    needsKeywords |= isLeftOut || parameter.isKeywordOnly;
    if (!isLeftOut)
      written.push_back((needsKeywords ? parameter.name.str() + "=" : "") +
                        argument(parameter));
  }
  return llvm::join(written, ", ");
}

/// The name that a line assigns to, or "".
static StringRef assignedIn(StringRef line) {
  StringRef name = line.ltrim().take_while(
      [](char c) { return llvm::isAlnum(c) || c == '_'; });
  StringRef rest = line.ltrim().drop_front(name.size());
  return rest.starts_with(" = ") ||
                 (rest.starts_with(": \"") && rest.contains("\" = "))
             ? name
             : "";
}

std::string fuzz::addCall(StringRef trace, Dice &dice) {
  // The first function is FX's whole program, or Thunder's if it has no guards.
  size_t start = trace.find("def "), closing = trace.find("):\n", start);
  size_t ending = trace.find(" return ", closing);
  if (ending == StringRef::npos)
    return trace.str();
  auto [body, indent] = trace.slice(closing, ending + 1).rsplit('\n');
  auto [returned, rest] = trace.substr(ending + 8).split('\n');

  Caller caller{dice, {}, "v" + std::to_string(dice.below(10000))};
  for (StringRef line : llvm::split(body, '\n'))
    if (StringRef name = assignedIn(line); !name.empty())
      caller.values.push_back(name);
  Callable callee = dice.pick(callables());
  if (StringRef(callee.name).starts_with("aten.") && dice.oneIn(10))
    callee.name = StringRef(callee.name).rsplit('.').first.str() + "_";
  std::string call = callee.name + "(" + caller.arguments(*callee.row) + ")";

  StringRef head = trace.take_front(closing), added = caller.parameters;
  if (head.ends_with("("))
    added.consume_front(", ");
  std::string also = dice.oneIn(2) ? ", " + returned.str() : "";
  return (head + added + body + "\n" + indent + caller.prefix + " = " + call +
          "\n" + indent + "return (" + caller.prefix + also + ")\n" + rest)
      .str();
}

std::string fuzz::withoutResultTypes(StringRef trace) {
  std::string plain;
  for (StringRef line : llvm::split(trace.rtrim(), '\n')) {
    // FX frees each value at its last use, and Thunder's type is a comment.
    line = line.split(";  ").first;
    if (size_t comment = line.find(")  # "); comment != StringRef::npos)
      line = line.take_front(comment + 1);
    if (StringRef name = assignedIn(line); !name.empty())
      plain.append(line.begin(), name.end()) += line.substr(line.find(" = "));
    else
      plain += line;
    plain += '\n';
  }
  return plain;
}
