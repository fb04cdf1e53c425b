//===- Custom.cpp - Operators that the user supplies ----------------------===//

#include "Interpreter/Custom.h"

#include "Interpreter/Functionalized.h"
#include "Table/Table.h"
#include "Values/Boundary.h"
#include "Values/Constants.h"
#include "Values/Sizes/Scope.h"

#include "thunderc/Prims/Limits.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Source.h"
#include "thunderc/Prims/Strides.h"

namespace thunderc::importer {

using syntax::Binding;
using syntax::Node;
using syntax::Statement;

static bool isFunctionalized(const Node &call) {
  return StringRef(call.name).contains("higher_order.auto_functionalized") &&
         !call.items.empty();
}

StringRef operatorOf(const Node &call) {
  return isFunctionalized(call) ? call.items.front().name : call.name;
}

/// "mylib::scale" for `torch.ops.mylib.scale.default`. Empty for what is not an
/// operator, or takes graphs.
static std::string qualifiedName(StringRef callee) {
  if (!callee.consume_front("torch.ops.") ||
      callee.starts_with("higher_order."))
    return "";
  callee.consume_back(".default");
  auto [scope, leaf] = callee.split('.');
  return (scope + "::" + leaf).str();
}

std::optional<Declaration> findDeclaration(StringRef callee,
                                           const ImportOptions &options) {
  std::string name = qualifiedName(callee);
  for (StringRef text : options.customOperators)
    if (text.split('(').first == name)
      return Declaration{name, text.drop_front(name.size())};
  return std::nullopt;
}

std::string howToDeclare(StringRef callee) {
  std::string name = qualifiedName(callee);
  return name.empty()
             ? ""
             : "; to supply it yourself, declare it with --custom " + name;
}

namespace {
class CustomCall {
public:
  CustomCall(const Declaration &declared, const syntax::Graph &graph,
             const Statement &statement)
      : declared(declared), graph(graph), statement(statement) {}

  /// Learns what the trace calls the sizes of an operand.
  void noteSizes(const Node &node, const Object &value);
  /// Writes to the arguments that the schema marks. Of a collection that the
  /// statement gives, at most `numResults` items are the operator's.
  Object run(const Arguments &arguments, int64_t numResults = limits::items);
  Tree describeArguments(const Arguments &arguments);

private:
  enum Role : uint8_t { Input, Updated, Output };
  static constexpr unsigned numRoles = 3;

  Tree describe(const Object &value, Role role);
  Tree describeResult(const Binding &binding);
  Tree describeItems(StringRef name, int64_t most = limits::items);
  Expr sizeNamed(const std::string &text, llvm::SMLoc loc) const;
  Object collect(const Tree &tree) const;

  const Declaration &declared;
  const syntax::Graph &graph;
  const Statement &statement;
  /// By role, which is also the order of their slots. Until `run` has counted
  /// them, a tree's slot is `role + numRoles * (index within the role)`.
  std::array<Tensors, numRoles> tensors;
  /// The operands' sizes, by what the trace calls them.
  llvm::StringMap<Expr> sizes;
  Tensors outputs;
};
} // namespace

Tree CustomCall::describe(const Object &value, Role role) {
  if (std::optional<ArrayRef<Object>> items = value.sequence()) {
    Tree list{.kind = Tree::Kind::List};
    for (const Object &item : *items)
      list.items.push_back(describe(item, role));
    return list;
  }
  if (const auto *dtype = value.getIf<DType>())
    return {.constant = llvm::formatv("{0}", *dtype).str()};
  if (const auto *symbol = value.getIf<Symbol>())
    return {.constant = symbol->name};
  if (std::optional<Tree> constant = constantTree(value);
      constant && constant->items.empty())
    return *constant;
  const auto *x = value.getIf<Tensor>();
  if (!x || (x->isNumber() && x->is(Complexes)))
    refuse("a custom operator cannot take {0}", value.describe());
  role = x->isNumber() ? Input : role;
  tensors[role].push_back(*x);
  return {.kind = x->isNumber() ? Tree::Kind::Number : Tree::Kind::Tensor,
          .slot = static_cast<unsigned>(role +
                                        numRoles * (tensors[role].size() - 1))};
}

Expr CustomCall::sizeNamed(const std::string &text, llvm::SMLoc loc) const {
  if (auto found = sizes.find(text); found != sizes.end())
    return found->second;
  if (std::optional<Expr> size = SizeScope::current().resolve(text, loc))
    return *size;
  refuse("a result has the size {0}, which only the operator knows; that is "
         "not supported",
         text);
}

Tree CustomCall::describeResult(const Binding &binding) {
  using Kind = syntax::Type::Kind;
  const syntax::Type &type = binding.type;
  if (type.kind == Kind::Unknown)
    return describeItems(binding.name);
  require(type.kind == Kind::Tensor || type.kind == Kind::SymbolicTensor,
          "a custom operator that gives a number is not supported");
  Exprs shape = type.sizes;
  if (type.kind == Kind::SymbolicTensor)
    shape = llvm::map_to_vector<4>(
        type.sizeTexts, [&](auto &text) { return sizeNamed(text, type.loc); });
  Tensor model = full(shape, 0, type.dtype);
  return describe(
      type.strides && type.strides->size() == shape.size()
          ? Tensor(builder().layout(
                model, LayoutRule::Strides, {},
                packedStrides(shape,
                              Layout{shape, *type.strides}.innermostFirst())))
          : contiguousCopy(model),
      Output);
}

/// A collection is known by the items that later statements take from it.
Tree CustomCall::describeItems(StringRef name, int64_t most) {
  Tree list{.kind = Tree::Kind::List};
  for (const Statement &later :
       llvm::drop_begin(graph.body, &statement - graph.body.data())) {
    ArrayRef<Node> operands = later.value.items;
    if (later.value.name != "operator.getitem" || operands.size() != 2 ||
        operands[0].name != name || later.targets.size() != 1 ||
        later.targets[0].name == name)
      continue;
    const auto *index = std::get_if<int64_t>(&operands[1].literal);
    if (!index || *index < 0 || *index >= limits::items)
      refuse("expected the results to be taken by their numbers");
    if (*index >= most)
      continue;
    list.items.resize(std::max<size_t>(list.items.size(), *index + 1));
    if (list.items[*index].kind == Tree::Kind::Constant)
      list.items[*index] = describeResult(later.targets[0]);
  }
  return list.items.empty() ? Tree() : list;
}

void CustomCall::noteSizes(const Node &node, const Object &value) {
  if (std::optional<ArrayRef<Object>> items = value.sequence())
    for (auto [item, itsValue] : llvm::zip(node.items, *items))
      noteSizes(item, itsValue);
  const auto *x = value.getIf<Tensor>();
  if (!x || node.kind != Node::Kind::Name)
    return;
  for (const Statement &earlier :
       llvm::make_range(graph.body.data(), &statement))
    for (const Binding &target : earlier.targets)
      if (target.name == node.name)
        for (auto [text, size] : llvm::zip(target.type.sizeTexts, x->shape()))
          sizes[text] = size;
}

Object CustomCall::collect(const Tree &tree) const {
  if (tree.kind == Tree::Kind::List)
    return llvm::map_to_vector<2>(
        tree.items, [&](const Tree &item) { return collect(item); });
  return tree.hasSlot() ? outputs[tree.slot - tensors[Input].size() -
                                  tensors[Updated].size()]
                        : Object();
}

/// A complex tensor crosses the call as pairs of reals.
static Value asReal(const Tensor &x) {
  return x.is(Complexes)
             ? cat({real(x).unsqueeze(-1), imag(x).unsqueeze(-1)}, -1)
             : x;
}

static Tensor fromReal(const Tensor &parts, const Tensor &model) {
  return model.is(Complexes)
             ? makeComplex(parts.select(-1, 0), parts.select(-1, 1))
             : parts;
}

/// The operator gets copies, and so would not see one change with the other.
static bool mayOverlap(const Tensor &a, const Tensor &b) {
  if (b.isNumber() || ownerOf(a) != ownerOf(b))
    return false;
  auto x = prims::Source::of(a), y = prims::Source::of(b);
  return x.tensor != y.tensor ||
         llvm::all_of_zip(x.index, y.index, [](const Expr &i, const Expr &j) {
           return i.range().max >= j.range().min &&
                  j.range().max >= i.range().min;
         });
}

Tree CustomCall::describeArguments(const Arguments &arguments) {
  Tree taken{.kind = Tree::Kind::Tuple};
  auto add = [&](StringRef keyword, const Object &value, bool isWritten) {
    taken.items.push_back(describe(value, isWritten ? Updated : Input));
    taken.items.back().name = keyword;
  };
  if (declared.schema.empty()) {
    for (const Object &value : arguments.positional)
      add("", value, /*isWritten=*/false);
    for (const auto &[keyword, value] : arguments.keywords)
      add(keyword, value, /*isWritten=*/false);
  } else {
    require(!declared.schema.rsplit("->").second.contains("Tensor("),
            "a custom operator whose result is one of its arguments is not "
            "supported");
    Schema schema(declared.schema);
    std::string whyNot;
    auto bound = schema.bind(arguments, {.numbers = true}, whyNot);
    if (!bound)
      refuse("by its schema, it {0}", whyNot);
    for (auto [parameter, value] : llvm::zip_equal(schema.parameters(), *bound))
      add(parameter.isKeywordOnly ? parameter.name : "", value,
          parameter.spelling.contains('!'));
  }
  for (const Tensor &written : tensors[Updated])
    for (const Tensor &other :
         llvm::concat<const Tensor>(tensors[Input], tensors[Updated])) {
      if (!other.isNumber() && ownerOf(other) != ownerOf(written) &&
          isa<mlir::BlockArgument>(ownerOf(other)))
        requireUnaliased(ownerOf(written));
      require(&other == &written || !mayOverlap(written, other),
              "it writes to memory that another of its arguments shares; clone "
              "that one");
    }
  return taken;
}

Object CustomCall::run(const Arguments &arguments, int64_t numResults) {
  Tree both{.kind = Tree::Kind::Tuple,
            .items = {describeArguments(arguments), {}}};
  Tree &given = both.items[1];
  bool isSingle = false;
  if (statement.unpacks) {
    for (const Binding &target : statement.targets)
      given.items.push_back(describeResult(target));
  } else if (!statement.targets.empty()) {
    const Binding &target = statement.targets.front();
    isSingle = target.type.kind != syntax::Type::Kind::Unknown;
    given = isSingle ? Tree{.items = {describeResult(target)}}
                     : describeItems(target.name, numResults);
  }
  given.kind = Tree::Kind::List;
  require(!declared.schema.empty() || !tensors[Output].empty(),
          "it has no result of a known type, so it may write to its arguments; "
          "give --custom its whole schema");
  forEachNode(both, [&](Tree &node) {
    unsigned role = node.slot % numRoles;
    node.slot /= numRoles;
    for (const Tensors &earlier : ArrayRef(tensors).take_front(role))
      node.slot += earlier.size();
  });

  SmallVector<mlir::Type> types, results;
  std::array<SmallVector<Value>, numRoles> values;
  for (Role role : {Input, Updated, Output})
    for (const Tensor &x : tensors[role]) {
      types.push_back(prims::typeOf(x).withoutStrides());
      values[role].push_back(asReal(x));
      if (role != Input)
        results.push_back(prims::typeOf(values[role].back()).withoutStrides());
    }
  prims::Builder &b = builder();
  ValueRange made =
      prims::CustomOp::create(b, results, declared.name, values[Input],
                              values[Updated], both.toAttribute(b.getContext()),
                              b.getTypeArrayAttr(types),
                              ++SizeScope::current().attempt.serial)
          .getResults();
  for (auto [x, updated] : llvm::zip(tensors[Updated], made))
    write(x, fromReal(updated, x));
  for (auto [model, output] : llvm::zip_equal(
           tensors[Output], made.drop_front(tensors[Updated].size())))
    outputs.push_back(layoutLike(fromReal(output, model), model));
  return collect(isSingle ? given.items.front() : given);
}

static Object callFunctionalized(CustomCall &custom,
                                 const Declaration &declared,
                                 const Arguments &given) {
  require(!declared.schema.empty(),
          "it writes to its arguments, so give --custom its whole schema");
  // Only the originals show what shares memory.
  Schema schema(declared.schema);
  CustomCall(custom).describeArguments(
      unwrapArguments(schema, given, /*clones=*/false).arguments);
  auto [arguments, copies] = unwrapArguments(schema, given, /*clones=*/true);
  int64_t numResults =
      1 + static_cast<int64_t>(declared.schema.rsplit("->").second.count(','));
  auto results = custom.run(arguments, numResults).as<SmallVector<Object, 2>>();
  results.resize(numResults);
  results.append(copies);
  return results;
}

Object callCustom(const Declaration &declared, const syntax::Graph &graph,
                  const Statement &statement, const Arguments &arguments) {
  CustomCall custom(declared, graph, statement);
  const Object *positional = arguments.positional.begin();
  const auto *keyword = arguments.keywords.begin();
  for (const Node &item : statement.value.items)
    custom.noteSizes(item,
                     item.key.empty() ? *positional++ : keyword++->second);
  return isFunctionalized(statement.value)
             ? callFunctionalized(custom, declared, arguments)
             : custom.run(arguments);
}

} // namespace thunderc::importer
