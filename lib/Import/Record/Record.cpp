//===- Record.cpp - Writing down a program --------------------------------===//

#include "Record/Record.h"

#include "Values/Constants.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Sizes.h"
#include "thunderc/Prims/Strides.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace thunderc::importer {
using syntax::Node;
using syntax::Statement;
using Token = Record::Token;

namespace {

/// One of the values that a line defines.
struct Value {
  unsigned line, index;
};

struct Draft : Record::Line {
  /// For each Operand among the tokens.
  SmallVector<Value> operands;
  bool isLive = false;

  void add(Token::Kind kind, const llvm::Twine &text, llvm::SMLoc loc) {
    tokens.push_back({kind, text.str(), loc});
  }
  void add(Value operand, llvm::SMLoc loc) {
    add(Token::Operand, "", loc);
    operands.push_back(operand);
  }
};

class Drafter {
public:
  Drafter(const Journal &journal, mlir::ModuleOp module, const Locator &locate)
      : journal(journal), locate(locate),
        sizes(SizeTable::of(entriesOf(module).front())),
        function(entriesOf(module).front()) {
    module.walk([&](mlir::Operation *op) {
      if (llvm::isa<prims::CopyOp, prims::CheckOp>(op))
        effects.insert(op->getLoc());
    });
  }

  void program(const syntax::Program &program, const Tree &all) {
    const syntax::Graph &computation = program.computation;
    std::vector<std::string> paths = journal.forComputation;
    bool isFlat = !program.prologue && !program.interface;
    Draft count{.isLive = true};
    count.add(Token::Argument,
              llvm::formatv("{0} arguments{1}", all.items.size(),
                            program.prologue ? ", with guards" : ""),
              (program.prologue ? *program.prologue : computation).loc);
    llvm::SMLoc start = count.tokens.front().loc;
    drafts.push_back(std::move(count));
    for (auto [index, tree] : llvm::enumerate(all.items)) {
      bool isNamed = tree.traits & (Tree::Captured | Tree::Keywords);
      std::string path =
          isNamed ? tree.name : llvm::formatv("args[{0}]", index);
      argument(tree, path, isFlat ? computation.parameters[index].loc : start);
      if (isFlat)
        paths.push_back(path);
    }

    Value result = graph(computation, at(paths, computation.loc));
    if (program.epilogue) {
      SmallVector<Value> arguments =
          at(journal.forEpilogue, program.epilogue->loc);
      for (const syntax::Binding &parameter :
           llvm::drop_begin(program.epilogue->parameters, arguments.size())) {
        Draft output{.isLive = true};
        output.add(Token::Argument, "the next output of ", parameter.loc);
        output.add(result, parameter.loc);
        arguments.push_back(append(std::move(output), parameter.name));
      }
      result = graph(*program.epilogue, arguments);
    }
    drafts[result.line].isLive = true;
    relations(computation.loc);
  }

  /// Drops the dead lines, and spells the operands.
  std::vector<Record::Line> finish() {
    for (const Draft &draft : llvm::reverse(drafts))
      if (draft.isLive)
        for (Value operand : draft.operands)
          drafts[operand.line].isLive = true;
    std::vector<Record::Line> lines;
    std::vector<size_t> firstValues;
    size_t values = 0;
    for (Draft &draft : drafts) {
      firstValues.push_back(values);
      if (!draft.isLive)
        continue;
      const Value *operand = draft.operands.begin();
      for (Token &token : draft.tokens)
        if (token.kind == Token::Operand) {
          token.text = std::to_string(values - firstValues[operand->line] -
                                      operand->index);
          ++operand;
        }
      values += draft.names.size();
      lines.push_back(std::move(static_cast<Record::Line &>(draft)));
    }
    return lines;
  }

private:
  struct Scope {
    llvm::StringMap<Value> names;
    llvm::StringMap<const syntax::Graph *> nested;
  };

  Value append(Draft draft, StringRef name) {
    draft.names.push_back(name.str());
    drafts.push_back(std::move(draft));
    return {unsigned(drafts.size() - 1), 0};
  }

  /// Symbols are numbered in the order in which the arguments give them.
  std::string spell(const Expr &size) const {
    return SizeTable().spell(size.substitute([&](const Atom &symbol) {
      return Expr::symbol(sizes.find(symbol.id).value_or(symbol.id),
                          Expr::fromAtom(symbol).range());
    }));
  }

  std::string spell(ArrayRef<Expr> list) const {
    auto texts = llvm::map_to_vector(
        list, [&](const Expr &size) { return spell(size); });
    return "[" + llvm::join(texts, ", ") + "]";
  }

  /// What --dim states, and what the program demands or asserts of its sizes.
  void relations(llvm::SMLoc loc) {
    auto add = [&](const llvm::Twine &text) {
      Draft &draft = drafts.emplace_back(Draft{.isLive = true});
      draft.add(Token::Relation, text, loc);
    };
    for (auto &[index, size] : sizes.numbers)
      add("number " + llvm::Twine(index) + " of the arguments is " +
          spell(size));
    for (const SizeTable::Symbol &symbol : sizes.symbols) {
      Expr size = Expr::fromAtom(symbol.atom);
      auto [least, most] = size.range();
      add(spell(size) + " is in " +
          (least == Range::lowest ? "" : std::to_string(least)) + ".." +
          (most == Range::highest ? "" : std::to_string(most)));
    }
    for (const SizeTable::Requirement &requirement : sizes.requirements)
      add(spell(requirement.margin) + " >= 0");
  }

  std::string describe(const Tree &tree) {
    if (tree.kind == Tree::Kind::Ignored)
      return "anything";
    if (tree.kind > Tree::Kind::Number)
      return llvm::formatv("a {0} of {1}{2}",
                           tree.kind == Tree::Kind::Dict ? "dict" : "sequence",
                           tree.items.size(),
                           tree.traits & Tree::Open ? " or more" : "");
    auto type = llvm::cast<prims::TensorType>(
        function.getArgument(tree.slot).getType());
    if (tree.kind == Tree::Kind::Number)
      return is(type.getDtype(), Bools)      ? "bool"
             : is(type.getDtype(), Integers) ? "int"
                                             : "float";
    std::string text =
        info(type.getDtype()).torchName.str() + spell(type.getSizes());
    if (type.getStrides() != ArrayRef(contiguousStrides(type.getSizes())))
      text += " with strides " + spell(type.getStrides());
    return tree.traits & Tree::RequiresGrad ? text + " that requires grad"
                                            : text;
  }

  void argument(const Tree &tree, const std::string &path, llvm::SMLoc loc) {
    if (llvm::SMLoc own = journal.places.lookup(path); own.isValid())
      loc = own;
    bool isConstant = llvm::is_contained(
        {Tree::Kind::Constant, Tree::Kind::Slice, Tree::Kind::Complex},
        tree.kind);
    Draft draft{.isLive = true};
    draft.add(Token::Argument, path, loc);
    draft.add(Token::Punctuation, ": ", loc);
    if (isConstant)
      draft.add(Token::Constant, describeConstant(tree), loc);
    else
      draft.add(Token::Type, describe(tree), loc);
    byPath[path] = append(std::move(draft), path);
    if (!isConstant)
      for (auto [index, item] : llvm::enumerate(tree.items))
        argument(item,
                 path + "[" +
                     (tree.kind == Tree::Kind::Dict ? quoted(item.name)
                                                    : std::to_string(index)) +
                     "]",
                 loc);
  }

  /// A prologue may also pass on what is no argument.
  SmallVector<Value> at(ArrayRef<std::string> paths, llvm::SMLoc loc) {
    SmallVector<Value> values;
    for (const std::string &path : paths) {
      if (!byPath.contains(path)) {
        Draft draft;
        draft.add(Token::Argument, path, loc);
        byPath[path] = append(std::move(draft), path);
      }
      values.push_back(byPath.at(path));
    }
    return values;
  }

  /// Gives the line of its `return`, which depends on all that it needs.
  Value graph(const syntax::Graph &graph, ArrayRef<Value> arguments,
              Draft end = {}) {
    Scope scope;
    for (const syntax::Graph &nested : graph.nested)
      scope.nested.try_emplace("self." + nested.name, &nested);
    for (auto [parameter, value] : llvm::zip(graph.parameters, arguments))
      drafts[value.line].names[value.index] =
          scope.names.insert_or_assign(parameter.name, value).first->first();
    size_t first = drafts.size();
    statements(graph.body, scope);
    end.add(Token::Operation, "return", graph.result.loc);
    end.add(Token::Punctuation, " ", graph.result.loc);
    expression(graph.result, /*keepLists=*/true, scope, end);
    end.isLive = llvm::any_of(llvm::drop_begin(drafts, first),
                              std::mem_fn(&Draft::isLive));
    return append(std::move(end), graph.name);
  }

  Value nestedGraph(const syntax::Graph &nested) {
    Draft head, end;
    head.add(
        Token::Operation,
        llvm::formatv("a graph of {0} parameters", nested.parameters.size()),
        nested.loc);
    head.names.resize(nested.parameters.size());
    Value start = append(std::move(head), nested.name);
    SmallVector<Value> parameters;
    for (unsigned index = 0; index < nested.parameters.size(); ++index)
      parameters.push_back({start.line, index});
    end.add({start.line, unsigned(parameters.size())}, nested.loc);
    end.add(Token::Punctuation, ": ", nested.loc);
    Value result = graph(nested, parameters, std::move(end));
    if (drafts[result.line].isLive)
      graphsWithEffects.insert(result.line);
    return result;
  }

  std::optional<Value> resolve(StringRef name, Scope &scope) {
    if (auto found = scope.names.find(name); found != scope.names.end())
      return found->second;
    if (const syntax::Graph *nested = scope.nested.lookup(name)) {
      Value value = nestedGraph(*nested);
      return scope.names[name] = value;
    }
    return std::nullopt;
  }

  void statements(ArrayRef<Statement> body, Scope &scope) {
    for (const Statement &statement : body) {
      auto ran = journal.ran.find(&statement);
      if (ran == journal.ran.end())
        statements(statement.decomposition, scope);
      else
        this->statement(statement, ran->second, scope);
    }
  }

  void statement(const Statement &statement, std::optional<DType> dtype,
                 Scope &scope) {
    const Node &node = statement.value;
    if (node.kind == Node::Kind::Name && !statement.unpacks)
      if (std::optional<Value> same = resolve(node.name, scope)) {
        for (const syntax::Binding &target : statement.targets)
          scope.names[target.name] = *same;
        return;
      }

    Draft draft;
    expression(node, /*keepLists=*/true, scope, draft);
    if (statement.unpacks)
      draft.add(Token::Type,
                llvm::formatv(" -> {0} values", statement.targets.size()),
                node.loc);
    else if (dtype)
      draft.add(Token::Type, " -> " + info(*dtype).torchName, node.loc);
    if (StringRef name = journal.rebound.lookup(&statement); !name.empty())
      scope.names[name] = {unsigned(drafts.size()), 0};
    for (const syntax::Binding &target : statement.targets) {
      scope.names[target.name] = {unsigned(drafts.size()),
                                  unsigned(draft.names.size())};
      draft.names.push_back(target.name);
    }
    // Whether a result is named makes no difference.
    draft.names.resize(std::max<size_t>(draft.names.size(), 1));
    drafts.push_back(std::move(draft));
  }

  /// As in JSON, a list is told from a tuple only where that can matter.
  void expression(const Node &node, bool keepLists, Scope &scope,
                  Draft &draft) {
    StringRef name = node.name;
    if (node.kind == Node::Kind::Literal)
      return draft.add(Token::Constant, describeConstant(node.literal),
                       node.loc);
    if (node.kind == Node::Kind::Name) {
      std::optional<Value> value = resolve(name, scope);
      if (!value)
        // Thunder numbers the objects that it cannot print.
        return draft.add(Token::Constant,
                         name.starts_with("_torch_") ? name.rtrim("0123456789")
                                                     : name,
                         node.loc);
      draft.isLive |= graphsWithEffects.contains(value->line);
      return draft.add(*value, node.loc);
    }

    StringRef brackets = node.kind == Node::Kind::Dict                ? "{}"
                         : node.kind == Node::Kind::List && keepLists ? "[]"
                                                                      : "()";
    auto items = llvm::to_vector(llvm::make_pointer_range(node.items));
    if (node.kind == Node::Kind::Call) {
      // The target is chosen when compiling, whatever device the trace names.
      if (llvm::is_contained({"device", "torch.device", "devices.Device"},
                             name))
        return draft.add(Token::Constant, "device", node.loc);
      if (name.count('.') > 3)
        name.consume_front("torch.ops.");
      draft.add(Token::Operation, name, node.loc);
      draft.isLive |= name == "torch.set_default_dtype";
      draft.isLive |= !effects.empty() && effects.contains(locate(node.loc));
      keepLists = name.contains("getitem") || name.contains("setitem");
      llvm::sort(items, [](const Node *a, const Node *b) {
        return std::tie(a->key, a) < std::tie(b->key, b);
      });
      // Its message is made of names.
      if (name.contains("_assert_scalar") || name == "thunderc.guard")
        items.resize(std::min<size_t>(items.size(), 1));
    }
    draft.add(Token::Punctuation, brackets.take_front(), node.loc);
    for (const Node *item : items) {
      if (item != items.front())
        draft.add(Token::Punctuation, ", ", item->loc);
      if (node.kind == Node::Kind::Dict)
        draft.add(Token::Constant, quoted(item->key) + ": ", item->loc);
      else if (!item->key.empty())
        draft.add(Token::Constant, item->key + "=", item->loc);
      expression(*item, keepLists, scope, draft);
    }
    draft.add(Token::Punctuation, brackets.take_back(), node.loc);
  }

  const Journal &journal;
  const Locator &locate;
  SizeTable sizes;
  mlir::func::FuncOp function;
  /// The calls that write or check.
  llvm::DenseSet<mlir::Location> effects;
  llvm::DenseSet<unsigned> graphsWithEffects;
  std::vector<Draft> drafts;
  llvm::StringMap<Value> byPath;
};

} // namespace

Record::Record(const syntax::Program &program, const Journal &journal,
               mlir::ModuleOp module, const Locator &locate)
    : locate(locate) {
  Drafter drafter(journal, module, locate);
  drafter.program(program, Signature::of(entriesOf(module).front()).arguments);
  lines = drafter.finish();
}

std::string Record::text() const {
  std::string result;
  for (const Line &line : lines) {
    for (const Token &token : line.tokens)
      (result += char(token.kind)).append(token.text) += '\t';
    result += '\n';
  }
  return result;
}

} // namespace thunderc::importer
