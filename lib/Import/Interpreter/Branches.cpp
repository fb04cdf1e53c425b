//===- Branches.cpp - What a trace assumes of its numbers -----------------===//

#include "Interpreter/Branches.h"

#include "Table/Callee.h"

#include "llvm/ADT/StringSet.h"

namespace thunderc::importer {
namespace {
using syntax::Node;
using syntax::Statement;
using Statements = std::vector<Statement>;
using TypeKind = syntax::Type::Kind;

void forEachStatement(Statements &body, function_ref<void(Statement &)> visit) {
  for (Statement &statement : body) {
    visit(statement);
    forEachStatement(statement.decomposition, visit);
  }
}

void forEachName(Node &node, function_ref<void(Node &)> visit) {
  if (node.kind == Node::Kind::Name)
    visit(node);
  for (Node &item : node.items)
    forEachName(item, visit);
}

void collectNames(Node &node, llvm::StringSet<> &names) {
  forEachName(node, [&](Node &name) { names.insert(name.name); });
}

/// Whether it gives one number, whose traced value is known.
bool isArithmetic(const Statement &statement) {
  return statement.targets.size() == 1 && !statement.unpacks &&
         statement.targets[0].type.kind == TypeKind::Constant &&
         statement.value.kind == Node::Kind::Call;
}

bool isShape(const Statement &statement) {
  return statement.unpacks && statement.value.items.size() == 1 &&
         llvm::is_contained({"prims.shape", "shape"}, statement.value.name);
}

bool hasParameter(const syntax::Graph &graph, TypeKind kind) {
  return llvm::any_of(graph.parameters, [&](const syntax::Binding &each) {
    return each.type.kind == kind;
  });
}

/// The traced value of each number that has one.
llvm::StringMap<Node::Literal> examplesOf(syntax::Graph &graph) {
  llvm::StringMap<Node::Literal> examples;
  for (const syntax::Binding &parameter : graph.parameters)
    if (parameter.type.constant != Node::Literal())
      examples[parameter.name] = parameter.type.constant;
  forEachStatement(graph.body, [&](Statement &statement) {
    if (isArithmetic(statement))
      examples[statement.targets[0].name] = statement.targets[0].type.constant;
  });
  return examples;
}

Statement guard(StringRef relation, Node a, Node b, bool holds,
                llvm::SMLoc loc) {
  a.key = b.key = "";
  return {.value = {.kind = Node::Kind::Call,
                    .loc = loc,
                    .name = "thunderc.traced_branch",
                    .items = {{.loc = loc, .literal = relation.str()},
                              a,
                              b,
                              {.loc = loc, .literal = holds}}}};
}

Node named(StringRef name, llvm::SMLoc loc) {
  return {.kind = Node::Kind::Name, .loc = loc, .name = name.str()};
}

/// A parameter becomes a constant, which is checked with the other arguments.
void fix(syntax::Graph &graph, StringRef name, const Node::Literal &value,
         llvm::SMLoc loc, Statements &guards) {
  auto parameter =
      llvm::find_if(graph.parameters, [&](const syntax::Binding &each) {
        return each.name == name;
      });
  if (parameter != graph.parameters.end() && parameter->type.constant == value)
    parameter->type.kind = TypeKind::Constant;
  else
    guards.push_back(guard("eq", named(name, loc),
                           {.loc = loc, .literal = value}, true, loc));
}

/// Takes `used` from the names that are needed after `body` to those that are
/// needed before it. With `erase`, it drops the arithmetic that is not needed.
void findUses(Statements &body, llvm::StringSet<> &used, bool erase) {
  llvm::DenseSet<const Statement *> unused;
  for (Statement &statement : llvm::reverse(body)) {
    if (isArithmetic(statement) && !used.contains(statement.targets[0].name)) {
      unused.insert(&statement);
      continue;
    }
    if (!statement.decomposition.empty())
      for (const syntax::Binding &target : statement.targets)
        used.insert(target.name);
    findUses(statement.decomposition, used, erase);
    if (erase || statement.decomposition.empty())
      collectNames(statement.value, used);
  }
  if (erase)
    llvm::erase_if(
        body, [&](const Statement &each) { return unused.contains(&each); });
}

class BranchGuarder {
public:
  explicit BranchGuarder(syntax::Graph &graph)
      : graph(graph), examples(examplesOf(graph)) {}

  void run() {
    forEachStatement(graph.body, [&](Statement &statement) {
      // Their rows serve every size, where the decompositions decide by them.
      if (llvm::is_contained({"ltorch.getitem", "ltorch.arange",
                              "ltorch.reshape", "ltorch.chunk"},
                             statement.value.name))
        statement.decomposition.clear();
      collectNames(statement.value, mentioned);
    });
    collectNames(graph.result, mentioned);
    // An executed trace has lost the lines that branched on such a number.
    if (hasParameter(graph, TypeKind::SymbolicTensor))
      for (syntax::Binding &parameter : graph.parameters)
        if (examples.contains(parameter.name) &&
            !mentioned.contains(parameter.name))
          parameter.type.kind = TypeKind::Constant;
    defineSizesIn(graph.body, graph.parameters);
    rewrite(graph.body, nullptr);
    llvm::StringSet<> used;
    collectNames(graph.result, used);
    findUses(graph.body, used, /*erase=*/true);
  }

private:
  /// Types name sizes that no line which runs need define. This defines each,
  /// after the first tensor that has it.
  void defineSizes(ArrayRef<syntax::Binding> bindings, Statements &body) {
    for (const syntax::Binding &binding : bindings)
      defined.insert(binding.name);
    for (const syntax::Binding &tensor : bindings) {
      Statement shape{.unpacks = true,
                      .value = {.kind = Node::Kind::Call,
                                .loc = tensor.loc,
                                .name = "prims.shape",
                                .items = {named(tensor.name, tensor.loc)}}};
      bool isNeeded = false;
      for (const std::string &size : tensor.type.sizeTexts) {
        bool isNew = mentioned.contains(size) && defined.insert(size).second;
        shape.targets.push_back({isNew ? size : "_", tensor.loc});
        isNeeded |= isNew;
      }
      if (isNeeded && tensor.type.kind == TypeKind::SymbolicTensor &&
          tensor.name != "_")
        body.push_back(std::move(shape));
    }
  }

  void defineSizesIn(Statements &body,
                     ArrayRef<syntax::Binding> parameters = {}) {
    Statements result;
    defineSizes(parameters, result);
    for (Statement &statement : body) {
      if (!statement.decomposition.empty() &&
          !Callee(statement.value.name).overridesDecomposition())
        defineSizesIn(statement.decomposition);
      std::vector<syntax::Binding> targets = statement.targets;
      result.push_back(std::move(statement));
      defineSizes(targets, result);
    }
    body = std::move(result);
  }

  void rewrite(Statements &body, Statement *parent) {
    Statements result;
    bool reshapes = llvm::any_of(body, [](const Statement &each) {
      return each.value.name == "prims.reshape";
    });
    for (Statement &statement : body) {
      // An executed trace calls Python's operators, with the prims below them.
      while (isArithmetic(statement) && statement.decomposition.size() == 1 &&
             isArithmetic(statement.decomposition[0]))
        statement = Statement(std::move(statement.decomposition[0]));
      if (!statement.decomposition.empty()) {
        fixFoldedOperands(statement, result);
        rewrite(statement.decomposition, &statement);
      } else if (isShape(statement)) {
        noteShape(statement);
      } else if (statement.value.name == "prims.broadcast_in_dim") {
        fixStretchedSizes(statement.value, result);
      }
      if (!isArithmetic(statement)) {
        result.push_back(std::move(statement));
        continue;
      }
      usePythonDivision(statement, result);
      definitions[statement.targets[0].name] = statement.value;
      result.push_back(statement);
      if (!mentioned.contains(statement.targets[0].name) &&
          statement.targets[0].name != "_")
        guardOutcome(statement, parent, reshapes, result);
    }
    body = std::move(result);
  }

  void noteShape(const Statement &statement) {
    std::vector<std::string> &shape = shapes[statement.value.items[0].name];
    shape.clear();
    for (const syntax::Binding &target : statement.targets)
      sizes.insert(shape.emplace_back(target.name));
  }

  /// A number that a call takes, but its decomposition does not, is built in.
  void fixFoldedOperands(Statement &call, Statements &result) {
    if (Callee(call.value.name).overridesDecomposition())
      return;
    llvm::StringSet<> used;
    for (const syntax::Binding &target : call.targets)
      used.insert(target.name);
    findUses(call.decomposition, used, /*erase=*/false);
    forEachName(call.value, [&](Node &name) {
      if (examples.contains(name.name) && used.insert(name.name).second)
        fix(graph, name.name, examples.at(name.name), name.loc, result);
    });
  }

  bool wasOne(const Node &size) const {
    return size.literal == Node::Literal(int64_t{1}) ||
           ones.contains(size.name);
  }

  /// A size that was stretched has to be 1 again.
  void fixStretchedSizes(const Node &call, Statements &result) {
    if (call.items.size() != 3)
      return;
    ArrayRef<Node> shape = call.items[1].items;
    std::vector<std::string> source = shapes.lookup(call.items[0].name);
    for (auto [size, dim] : llvm::zip(source, call.items[2].items)) {
      const auto *index = std::get_if<int64_t>(&dim.literal);
      if (ones.contains(size) && index && size_t(*index) < shape.size() &&
          !wasOne(shape[*index]))
        fix(graph, size, int64_t{1}, call.loc, result);
    }
  }

  /// The operand of the call that defines `node`, if that is one of `callee`.
  const Node *operandOf(const Node *node, StringRef callee,
                        size_t index) const {
    auto found = node ? definitions.find(node->name) : definitions.end();
    return found != definitions.end() && found->second.name == callee &&
                   index < found->second.items.size()
               ? &found->second.items[index]
               : nullptr;
  }

  /// Thunder spells `a // b` as `a / b - (signs differ and fmod(a, b) != 0)`,
  /// from which no size could be read back.
  void usePythonDivision(Statement &statement, Statements &result) {
    Node &call = statement.value;
    if (call.items.size() != 2 || statement.targets[0].type.dtype != DType::I64)
      return;
    const Node *a = operandOf(&call.items[0], "prims.div", 0),
               *b = operandOf(&call.items[0], "prims.div", 1);
    const Node *dividend = &call.items[1];
    for (auto [callee, index] : {std::pair("prims.convert_element_type", 0),
                                 {"prims.bitwise_and", 1},
                                 {"prims.ne", 0},
                                 {"prims.convert_element_type", 0},
                                 {"prims.fmod", 0}})
      dividend = operandOf(dividend, callee, index);
    if (call.name == "prims.sub" && a && b && dividend &&
        dividend->name == a->name && dividend->literal == a->literal)
      call = {.kind = Node::Kind::Call,
              .loc = call.loc,
              .name = "operator.floordiv",
              .items = {*a, *b}};
    else if (call.name == "prims.remainder")
      call.name = "operator.mod";
    else
      return;
    // Only by a positive number does a size divide into a size.
    if (examples.lookup(call.items[1].name) > Node::Literal(int64_t{0}))
      result.push_back(guard("gt", call.items[1],
                             {.loc = call.loc, .literal = int64_t{0}}, true,
                             call.loc));
  }

  /// Whether it only compares the sizes of an elementwise call's tensors. The
  /// prims below such a call demand for themselves what they need.
  bool isOfBroadcasting(const Node &comparison, Statement &parent) const {
    llvm::StringSet<> operands;
    collectNames(parent.value, operands);
    return llvm::all_of(comparison.items,
                        [&](const Node &item) {
                          return item.kind == Node::Kind::Literal ||
                                 (sizes.contains(item.name) &&
                                  !operands.contains(item.name));
                        }) &&
           Callee(parent.value.name).isPointwise();
  }

  /// `statement` gives a number that only Python has seen.
  void guardOutcome(const Statement &statement, Statement *parent,
                    bool reshapes, Statements &result) {
    const syntax::Binding &target = statement.targets[0];
    const Node &call = statement.value;
    StringRef relation = StringRef(call.name).rsplit('.').second;
    // Thunder counts the elements only to check them, as the prim does.
    if (parent && reshapes && relation == "mul")
      return;
    const bool *holds = std::get_if<bool>(&target.type.constant);
    if (!holds || call.items.size() != 2 ||
        !llvm::is_contained({"eq", "ne", "lt", "le", "gt", "ge"}, relation))
      return fix(graph, target.name, target.type.constant, call.loc, result);

    const Node &a = call.items[0], &b = call.items[1];
    bool wasEqual = relation == (*holds ? "eq" : "ne"),
         wasUnequal = relation == (*holds ? "ne" : "eq");
    if (wasEqual && b.literal == Node::Literal(int64_t{1}))
      ones.insert(a.name);
    // Equality only allows short cuts, except that it decides what is squeezed.
    if (parent &&
        ((wasUnequal && !StringRef(parent->value.name).contains("squeeze")) ||
         isOfBroadcasting(call, *parent)))
      return;
    if (wasEqual && b.kind == Node::Kind::Literal && examples.contains(a.name))
      fix(graph, a.name, examples.at(a.name), call.loc, result);
    else
      result.push_back(guard(relation, a, b, *holds, call.loc));
  }

  syntax::Graph &graph;
  llvm::StringMap<Node::Literal> examples;
  llvm::StringMap<Node> definitions;
  /// The names that each tensor's sizes were last given.
  llvm::StringMap<std::vector<std::string>> shapes;
  /// The names that any line uses, those of sizes, and those that were 1.
  llvm::StringSet<> mentioned, sizes, ones;
  llvm::StringSet<> defined;
};

bool fixNumbersOfCall(syntax::Graph &graph, Statements &body, llvm::SMLoc loc,
                      const llvm::StringMap<Node::Literal> &examples) {
  for (auto statement = body.begin(); statement != body.end(); ++statement) {
    if (fixNumbersOfCall(graph, statement->decomposition, loc, examples))
      return true;
    if (statement->value.loc != loc ||
        statement->value.name == "thunderc.traced_branch")
      continue;
    Statements guards;
    bool hasNumbers = false;
    forEachName(statement->value, [&](Node &name) {
      if (auto found = examples.find(name.name); found != examples.end()) {
        fix(graph, name.name, found->second, name.loc, guards);
        hasNumbers = true;
        name = {.loc = name.loc, .literal = found->second, .key = name.key};
      }
    });
    body.insert(statement, guards.begin(), guards.end());
    return hasNumbers;
  }
  return false;
}

} // namespace

void guardBranches(syntax::Graph &graph) {
  if (hasParameter(graph, TypeKind::SymbolicTensor) ||
      hasParameter(graph, TypeKind::Number))
    BranchGuarder(graph).run();
}

bool fixNumbersOfCall(syntax::Graph &graph, llvm::SMLoc call) {
  return fixNumbersOfCall(graph, graph.body, call, examplesOf(graph));
}

} // namespace thunderc::importer
