//===- Interpreter.cpp - Running a syntax tree to build a program ---------===//

#include "Interpreter/Interpreter.h"

#include "Interpreter/Custom.h"
#include "Interpreter/Guards.h"
#include "Interpreter/Interface.h"
#include "Interpreter/Modes.h"
#include "Interpreter/Outdated.h"
#include "Table/Callee.h"
#include "Values/Boundary.h"
#include "Values/Sizes/Scope.h"
#include "thunderc/Prims/Limits.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

namespace thunderc::importer {
using syntax::Node;
using syntax::Statement;

namespace {

void countOperation(int64_t &count, llvm::SMLoc loc) {
  if (++count > limits::operations)
    refuseAt(loc, "the program has more than {0} operations",
             limits::operations);
}

class UnsupportedFinder {
public:
  explicit UnsupportedFinder(const ImportOptions &options) : options(options) {}

  void visit(const syntax::Graph &graph) {
    for (const Statement &statement : graph.body) {
      countOperation(statements, statement.value.loc);
      visit(statement);
    }
    visit(graph.result);
    for (const syntax::Graph &nested : graph.nested)
      visit(nested);
  }

  std::vector<Refusal> found;

private:
  void visit(const Statement &statement) {
    if (statement.decomposition.empty())
      visit(statement.value);
    for (const Statement &child : statement.decomposition)
      visit(child);
  }

  void visit(const Node &node) {
    if (StringRef name = operatorOf(node);
        node.kind == Node::Kind::Call && seen.insert(name).second)
      if (Callee callee(name);
          !callee.exists() && !findDeclaration(name, options))
        found.push_back(
            {callee.whyUnsupported() + howToDeclare(name), node.loc});
    for (const Node &item : node.items)
      visit(item);
  }

  const ImportOptions &options;
  llvm::StringSet<> seen;
  int64_t statements = 0;
};

/// What all the graphs of one trace share.
struct Session {
  const Locator &locate;
  Boundary &boundary;
  Journal &journal;
  std::optional<DType> annotatedDType;
  int64_t statements = 0;
  OutdatedTensors outdated;
  bool checksTypes = true;
  Modes modes;
};

thread_local Session *session = nullptr;

/// Gives a Refusal from `step` a place, and the operation's name if there is
/// one, unless it has them.
template <typename F>
auto at(llvm::SMLoc loc, StringRef operation, F step) {
  try {
    return step();
  } catch (Refusal &refusal) {
    operation.consume_front("torch.ops.");
    if (!refusal.loc.isValid())
      refusal = {operation.empty() ? refusal.message
                                   : (operation + ": " + refusal.message).str(),
                 loc};
    throw;
  }
}

void checkAnnotation(const syntax::Binding &binding, const Object &value) {
  const syntax::Type &type = binding.type;
  bool isSymbolic = type.kind == syntax::Type::Kind::SymbolicTensor;
  if (type.kind != syntax::Type::Kind::Tensor && !isSymbolic)
    return;
  // Tracing assumed more than the text says, so symbolic forms may differ.
  auto mayEqual = [](const Expr &a, const Expr &b) {
    return !provablyLess(a, b) && !provablyLess(b, a);
  };
  const auto *tensor = value.getIf<Tensor>();
  if (!tensor || tensor->dtype() != type.dtype ||
      (isSymbolic ? tensor->shape().size() != type.sizeTexts.size()
                  : !llvm::all_of_zip(tensor->shape(), type.sizes, mayEqual)))
    refuseAt(
        type.loc,
        "'{0}' is annotated with dtype {1} and shape {2}, but it is {3}{4}",
        binding.name, type.dtype,
        isSymbolic ? "[" + llvm::join(type.sizeTexts, ", ") + "]"
                   : str(type.sizes),
        value.describe(),
        tensor && tensor->is(Floats) && is(type.dtype, Floats) &&
                isHalf(tensor->dtype()) != isHalf(type.dtype)
            ? "; if it was exported under autocast, call run_decompositions() "
              "there, or use thunderc.save"
            : "");
}

/// The names of one graph.
class Scope {
public:
  explicit Scope(const syntax::Graph &graph) : graph(graph) {
    for (const syntax::Graph &nested : graph.nested)
      names.try_emplace("self." + nested.name, &nested);
  }

  Object run(ArrayRef<Object> arguments) {
    for (auto [parameter, value] : llvm::zip_equal(graph.parameters, arguments))
      define(parameter, value);
    for (const Statement &statement : graph.body) {
      if (!statement.decomposition.empty())
        checkNames(statement.value);
      execute(statement);
    }
    return evaluate(graph.result);
  }

private:
  void define(const syntax::Binding &binding, const Object &value) {
    if (session->checksTypes)
      checkAnnotation(binding, value);
    names[binding.name] = {value};
  }

  Object lookup(StringRef name, llvm::SMLoc loc) {
    if (auto found = names.find(name); found != names.end()) {
      auto &[value, checked] = found->second;
      size_t count = session->outdated.size();
      if (std::exchange(checked, count) != count &&
          session->outdated.areIn(value))
        refuseAt(loc,
                 "'{0}' has a tensor whose sizes or strides were changed in "
                 "place under another name; use that call's result",
                 name);
      return value;
    }
    if (std::optional<Object> constant = builtinConstant(name))
      return *constant;
    if (name.starts_with("torch.ops."))
      return Symbol{name.str()};
    if (name.starts_with("self."))
      refuseAt(loc,
               "the value of '{0}' is not in the trace; print the graph_module "
               "of torch.export.export(...), which takes it as a parameter",
               name);
    refuseAt(loc, "the name '{0}' is not defined", name);
  }

  /// For a call whose arguments are not evaluated.
  void checkNames(const Node &node) {
    if (node.kind == Node::Kind::Name && !StringRef(node.name).contains('.') &&
        !node.name.starts_with('_'))
      lookup(node.name, node.loc);
    for (const Node &item : node.items)
      checkNames(item);
  }

  Arguments arguments(const Node &call) {
    Arguments result;
    for (const Node &item : call.items)
      if (item.key.empty())
        result.positional.push_back(evaluate(item));
      else
        result.keywords.emplace_back(item.key, evaluate(item));
    builder().setLoc(session->locate(call.loc));
    return result;
  }

  /// Lets the operand's name stand for the tensor as it is now. `statement` is
  /// the one that has that as its result, if any.
  void rebind(const Node &operands, const Restrided &change,
              const Statement *statement) {
    for (const Node &operand : operands.items) {
      rebind(operand, change, statement);
      auto found = names.find(operand.name);
      if (operand.kind != Node::Kind::Name || found == names.end())
        continue;
      const auto *tensor = found->second.value.getIf<Tensor>();
      if (!tensor || tensor->isNumber() ||
          tensor->value() != change.former.value())
        continue;
      found->second = {change.present};
      if (statement)
        session->journal.rebound[statement] = operand.name;
    }
  }

  /// `statement` is the one whose whole value this is, if any.
  Object call(const Node &node, const Statement *statement) {
    return at(node.loc, operatorOf(node), [&] {
      Callee callee(node.name);
      if (!callee.exists() && statement)
        if (auto declared = findDeclaration(operatorOf(node),
                                            *SizeScope::current().options))
          return callCustom(*declared, graph, *statement, arguments(node));
      Object result = SizeScope::current().call(
          node.name, arguments(node), [&](const Arguments &given) {
            return callee.call(
                session->modes.autocast.applied(node.name, given, statement));
          });
      for (const Restrided &change : callee.restrided()) {
        session->outdated.add(change.former);
        if (statement)
          rebind(node, change, result.sequence() ? nullptr : statement);
      }
      return result;
    });
  }

  Object evaluate(const Node &node, const Statement *statement = nullptr) {
    if (node.kind == Node::Kind::Literal)
      return fromLiteral(node.literal);
    if (node.kind == Node::Kind::Name)
      return lookup(node.name, node.loc);
    if (node.kind == Node::Kind::Call)
      return call(node, statement);
    Collection collection{
        .kind = node.kind == Node::Kind::Tuple  ? Tree::Kind::Tuple
                : node.kind == Node::Kind::List ? Tree::Kind::List
                                                : Tree::Kind::Dict};
    for (const Node &item : node.items) {
      collection.items.push_back(evaluate(item));
      if (node.kind == Node::Kind::Dict)
        collection.keys.push_back(item.key);
    }
    return at(node.loc, "", [&] { return Object(std::move(collection)); });
  }

  void assign(const Statement &statement, Object value) {
    session->journal.note(statement, value);
    ArrayRef<syntax::Binding> targets = statement.targets;
    if (!statement.unpacks) {
      if (!targets.empty())
        define(targets.front(), value);
      return;
    }
    const auto *argument = value.getIf<OpaqueArgument>();
    if (argument && argument->tree->kind == Tree::Kind::Ignored)
      value = session->boundary.unpack(*argument->tree, targets);
    std::optional<ArrayRef<Object>> items = value.sequence();
    if (!items || items->size() != targets.size())
      refuseAt(statement.value.loc, "cannot unpack {0} into {1} names",
               value.describe(), targets.size());
    for (auto [target, item] : llvm::zip_equal(targets, *items))
      define(target, item);
  }

  /// Thunder keeps the lines whose constant results it has substituted.
  static bool isFolded(const Statement &statement) {
    return statement.targets.size() == 1 && statement.targets[0].name == "_" &&
           statement.value.name.starts_with("prims.") &&
           !statement.value.items.empty() &&
           llvm::none_of(statement.value.items, [](const Node &item) {
             return item.kind != Node::Kind::Literal &&
                    !(item.kind == Node::Kind::Name &&
                      builtinConstant(item.name));
           });
  }

  std::optional<Object> tryCall(Callee &callee, const Node &call) {
    std::optional<Object> result;
    at(call.loc, call.name, [&] {
      SizeScope::current().call(call.name, arguments(call),
                                [&](const Arguments &given) {
                                  return result = callee.tryCall(given);
                                });
    });
    return result;
  }

  void execute(const Statement &statement) {
    const Node &call = statement.value;
    countOperation(session->statements, call.loc);
    if (isFolded(statement) ||
        (!session->checksTypes &&
         StringRef(call.name).contains("._assert_tensor_metadata")))
      return;
    session->annotatedDType.reset();
    for (const syntax::Binding &target : statement.targets)
      if (target.type.kind == syntax::Type::Kind::Tensor)
        session->annotatedDType = target.type.dtype;
    if (statement.decomposition.empty())
      return assign(statement, evaluate(call, &statement));

    if (Callee callee(call.name); callee.overridesDecomposition())
      if (std::optional<Object> result = tryCall(callee, call))
        return assign(statement, *result);
    for (const Statement &child : statement.decomposition)
      execute(child);
    for (const syntax::Binding &target : statement.targets)
      if (target.name != "_")
        checkAnnotation(target, lookup(target.name, target.loc));
  }

  const syntax::Graph &graph;
  struct Named {
    Object value;
    /// How many tensors were outdated when it was last found to have none.
    size_t checked = 0;
  };
  llvm::StringMap<Named> names;
};

} // namespace

std::vector<Refusal> findUnsupported(const syntax::Graph &graph,
                                     const ImportOptions &options) {
  UnsupportedFinder finder(options);
  finder.visit(graph);
  return std::move(finder.found);
}

mlir::OwningOpRef<mlir::ModuleOp> buildModule(const syntax::Program &program,
                                              const Locator &locate,
                                              Journal &journal) {
  const syntax::Graph &graph = program.computation;
  Boundary boundary(locate(graph.loc));
  Session state{.locate = locate, .boundary = boundary, .journal = journal};
  llvm::SaveAndRestore enter(session, &state);
  state.modes.autocast = Autocast(graph);
  Object result =
      program.prologue
          ? runGuarded(program, boundary, journal)
          : runGraph(
                graph,
                program.interface ? declareInterface(program, boundary, journal)
                                  : boundary.declare(graph.parameters));
  llvm::SMLoc end = (program.epilogue ? *program.epilogue : graph).result.loc;
  builder().setLoc(locate(end));
  return at(end, "", [&] { return boundary.finish(result); });
}

Object runGraph(const syntax::Graph &graph, ArrayRef<Object> arguments) {
  return Scope(graph).run(arguments);
}

Object evaluateConstant(const Node &node) {
  return runGraph({.result = node}, {});
}

Object inlineGraph(const syntax::Graph &graph, ArrayRef<Object> arguments,
                   bool checksTypes) {
  llvm::SaveAndRestore trust(session->checksTypes,
                             session->checksTypes && checksTypes);
  require(arguments.size() == graph.parameters.size(),
          "'{0}' takes {1} arguments, but {2} were given", graph.name,
          graph.parameters.size(), arguments.size());
  // This also keeps a graph from being passed to itself.
  for (const Object &argument : arguments)
    argument.as<std::optional<Tensor>>();
  return Scope(graph).run(arguments);
}

Modes &modes() { return session->modes; }

std::optional<DType> annotatedDType() { return session->annotatedDType; }

} // namespace thunderc::importer
