//===- Scope.cpp - What is known of the symbols while a trace is run ------===//

#include "Values/Sizes/Scope.h"

#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Limits.h"
#include "thunderc/Prims/Ops.h"

#include "llvm/Support/SaveAndRestore.h"

namespace thunderc::importer {

/// `s77` keeps its number. Other names get numbers from this one on.
constexpr unsigned firstNamedSymbol = firstDataSymbol / 2;

/// After so many, a run goes on to its end and narrows all that it can. An
/// unrolled loop over `x[k]` would otherwise take a run for each step.
constexpr unsigned promptRestarts = 16;

static thread_local SizeScope *scope = nullptr;

SizeScope &SizeScope::current() { return *scope; }

static Range common(Range a, Range b) {
  return {std::max(a.min, b.min), std::min(a.max, b.max)};
}

unsigned SizeScope::idOf(StringRef name) {
  unsigned id = 0;
  if (!name.starts_with("s") || name.drop_front().getAsInteger(10, id) ||
      id >= firstNamedSymbol || name != "s" + std::to_string(id))
    id = ids.try_emplace(name, firstNamedSymbol + ids.size()).first->second;
  if (known[id].name.empty())
    known[id].name = name;
  return id;
}

Expr SizeScope::valueOf(unsigned id) {
  Known &symbol = known[id];
  symbol.isUsed = true;
  if (symbol.replacement)
    return symbol.replacement->substitute(
        [&](const Atom &other) { return valueOf(other.id); });
  if (symbol.range.min == symbol.range.max)
    return symbol.range.min;
  Expr variable = Expr::symbol(id, symbol.range);
  if (!attempt.table.find(id))
    attempt.table.symbols.push_back(
        {*variable.asAtom(), symbol.name, symbol.reason, symbol.printedName});
  return variable;
}

Expr SizeScope::symbol(StringRef name, Range range) {
  unsigned id = idOf(name);
  Known &symbol = known[id];
  if (!symbol.range.isWithin(range)) {
    symbol.range = common(symbol.range, range);
    require(symbol.range.min <= symbol.range.max,
            "'{0}' is a size, so it cannot be negative", name);
    if (symbol.isUsed)
      throw Restart();
  }
  return valueOf(id);
}

Expr SizeScope::addDataSymbol(Range range) {
  unsigned number = attempt.dataSymbols++;
  Expr symbol = Expr::symbol(firstDataSymbol + number, range);
  attempt.table.symbols.push_back(
      {*symbol.asAtom(), "u" + std::to_string(number), ""});
  return symbol;
}

void SizeScope::narrow(const Atom &symbol, Range range) {
  Known &entry = known[symbol.id];
  range = common(entry.range, range);
  // The next run will find that the demand cannot be met.
  if (range.min > range.max)
    throw Restart();
  if (std::exchange(entry.range, range) != range)
    entry.reason = "as " + operation.str() + " needs";
  if (restarts < promptRestarts)
    throw Restart();
  attempt.isStale = true;
}

void SizeScope::replace(const Atom &symbol, const Expr &value) {
  Range range = known[symbol.id].range;
  size_t before = attempt.table.requirements.size();
  if (demandAtMost(range.min, value) && demandAtMost(value, range.max) &&
      attempt.table.requirements.size() == before) {
    known[symbol.id].replacement = value;
    throw Restart();
  }
}

void SizeScope::makeWindowsViews() {
  if (!std::exchange(windowsAreViews, true))
    throw Restart();
}

bool SizeScope::isOfEveryCall(const Expr &expr) const {
  return !dependsOnData(expr) &&
         isa<mlir::func::FuncOp>(builder().getBlock()->getParentOp());
}

void SizeScope::check(const Expr &margin, const llvm::Twine &relation) {
  std::string message =
      (operation + " needs sizes for which " + relation).str();
  if (!isOfEveryCall(margin))
    return builder().check(Tensor(margin) >= 0, FailureKind::Assertion,
                           message);
  std::vector<SizeTable::Requirement> &list = attempt.table.requirements;
  if (llvm::none_of(list, [&](auto &old) { return old.margin == margin; }))
    list.push_back({margin, message});
}

void SizeScope::unify(const Expr &a, const Expr &b) {
  // No argument has a size that this call found, and a retry would find
  // another.
  bool isOwn = llvm::any_of(symbolsOf(a - b), [&](const Atom &symbol) {
    return symbol.id >= firstDataSymbol + olderDataSymbols;
  });
  if (!operation.empty() && !isOwn &&
      !llvm::is_contained(unified, std::pair(a, b)))
    throw Retry{a, b};
}

/// Gives sizes and ints of one form the other.
static Object reformed(const Object &object, const Expr &from, const Expr &to) {
  if (const auto *collection = object.getIf<Collection>()) {
    Collection copy = *collection;
    for (Object &item : copy.items)
      item = reformed(item, from, to);
    return copy;
  }
  const auto *tensor = object.getIf<Tensor>();
  if (!tensor)
    return object;
  if (tensor->isNumber())
    return !from.isConstant() && isOfSizes(*tensor) &&
                   knownSize(*tensor) == from
               ? Object(to)
               : object;
  Exprs sizes(tensor->shape());
  llvm::replace(sizes, from, to);
  return withSizes(*tensor, sizes);
}

static size_t complexity(const Expr &expr) {
  size_t atoms = 0;
  expr.walk(
      [&](const Atom &atom) { atoms += 1 + (atom.id >= firstDataSymbol); });
  return atoms;
}

static bool isUnfinishedOrWrites(mlir::Operation &op) {
  return op
      .walk([](mlir::Operation *inner) {
        auto isUnfinished = [](mlir::Region &region) {
          return !region.front().mightHaveTerminator();
        };
        return isa<prims::CopyOp>(inner) ||
                       llvm::any_of(inner->getRegions(), isUnfinished)
                   ? mlir::WalkResult::interrupt()
                   : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

Object SizeScope::call(StringRef name, Arguments arguments,
                       function_ref<Object(const Arguments &)> body) {
  name.consume_front("torch.ops.");
  llvm::SaveAndRestore enter(operation, name);
  llvm::SaveAndRestore fresh(unified, {});
  llvm::SaveAndRestore older(olderDataSymbols, attempt.dataSymbols);
  mlir::Block *block = builder().getBlock();
  mlir::Operation *last = block->empty() ? nullptr : &block->back();
  for (;;) {
    try {
      Object result = body(arguments);
      if (!attempt.table.empty())
        mapTensors(result, [](Tensor x) {
          for (const Expr &size : x.shape())
            require(demandAtMost(0, size), "the size {0} is negative", size);
          return x;
        });
      return result;
    } catch (const Retry &retry) {
      // What else the first run made is dead, or harmless to repeat.
      builder().setInsertionPointToEnd(block);
      for (mlir::Operation &op : llvm::make_early_inc_range(llvm::make_range(
               last ? ++last->getIterator() : block->begin(), block->end())))
        if (isUnfinishedOrWrites(op))
          op.dropAllUses(), op.erase();
      unified.emplace_back(retry.a, retry.b);
      auto [to, from] = std::minmax(retry.a, retry.b, [](auto &x, auto &y) {
        return complexity(x) < complexity(y);
      });
      for (Object &argument : arguments.positional)
        argument = reformed(argument, from, to);
      for (auto &[keyword, argument] : arguments.keywords)
        argument = reformed(argument, from, to);
    }
  }
}

/// Messages print symbols by their numbers.
std::string SizeScope::withNames(std::string message) const {
  for (const SizeTable::Symbol &symbol : attempt.table.symbols) {
    std::string printed = Expr::fromAtom(symbol.atom).str();
    for (size_t at = 0; (at = message.find(printed, at)) != std::string::npos;
         at += symbol.name.size())
      message.replace(at, printed.size(), symbol.name);
  }
  return message;
}

static void listNumbers(const Tree &tree, SmallVector<unsigned> &slots) {
  if (tree.kind == Tree::Kind::Number)
    slots.push_back(tree.slot);
  for (const Tree &item : tree.items)
    listNumbers(item, slots);
}

void SizeScope::finish(mlir::ModuleOp module) {
  SizeTable &table = attempt.table;
  auto solved = solveForSymbols(attempt.given);
  for (auto [size, loc] : llvm::zip_equal(attempt.given, attempt.places))
    for (const Atom &symbol : symbolsOf(size))
      if (llvm::none_of(solved,
                        [&](auto &one) { return one.second.symbol == symbol; }))
        refuseAt(loc,
                 "no argument gives the value of '{0}': it has to be a size or "
                 "an int, alone or as in '2*{0} + 1'",
                 known[symbol.id].name);

  Operation *entry = entriesOf(module).front();
  SmallVector<unsigned> slots;
  listNumbers(Signature::of(entry).arguments, slots);
  for (auto &[slot, size] : attempt.sizeOfSlot)
    table.numbers[llvm::find(slots, slot) - slots.begin()] = size;
  auto fromData = [](auto &symbol) {
    return symbol.atom.id >= firstDataSymbol;
  };
  auto late = llvm::filter_to_vector(table.symbols, fromData);
  llvm::erase_if(table.symbols, fromData);
  llvm::append_range(table.symbols, late);
  table.write(entry);
}

SizeScope::Module SizeScope::run(const ImportOptions &options,
                                 const syntax::Graph &graph,
                                 function_ref<Module()> build) {
  SizeScope self;
  llvm::SaveAndRestore enter(scope, &self);
  llvm::SMLoc loc = graph.loc;
  self.dimensions = graph.dimensions;
  self.options = &options;
  llvm::StringMap<StringRef> printedNames;
  for (const syntax::Dimension &dimension : graph.dimensions)
    if (!dimension.name.empty()) {
      Known &symbol = self.known[self.idOf(dimension.size)];
      symbol.name = dimension.name;
      printedNames[dimension.name] = symbol.printedName = dimension.size;
    }
  auto symbolOf = [&](const ImportOptions::Dimension &stated) -> Known & {
    auto found = printedNames.find(stated.name);
    return self.known[self.idOf(
        found == printedNames.end() ? StringRef(stated.name) : found->second)];
  };
  for (const ImportOptions::Dimension &stated : options.dimensions) {
    Known &symbol = symbolOf(stated);
    symbol.range = {stated.least, stated.most};
    symbol.reason = "as --dim states";
  }
  for (; self.restarts < limits::sizeRelations; ++self.restarts) {
    self.attempt = Attempt();
    for (auto &[id, symbol] : self.known)
      symbol.isUsed = false;
    try {
      Module module = build();
      if (self.attempt.isStale)
        continue;
      for (const ImportOptions::Dimension &stated : options.dimensions)
        if (!symbolOf(stated).isUsed)
          refuseAt(loc, "--dim {0}: no parameter has a size of that name",
                   stated.name);
      self.finish(*module);
      return module;
    } catch (const Restart &) {
      continue;
    } catch (Refusal &refusal) {
      if (self.attempt.isStale)
        continue;
      refusal.message = self.withNames(refusal.message);
      throw;
    }
  }
  refuseAt(loc, "the sizes have more than {0} relations",
           limits::sizeRelations);
}

} // namespace thunderc::importer
