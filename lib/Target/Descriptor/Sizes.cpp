//===- Sizes.cpp - Symbolic sizes as formulas for the runtime -------------===//

#include "Descriptor/Sizes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using runtime::Formula;

DescriptorSizes::DescriptorSizes(const Signature &signature,
                                 const SizeTable &table)
    : signature(signature), table(table) {
  for (const SizeTable::Symbol &symbol : table.symbols)
    if (symbol.atom.id < firstDataSymbol)
      named.push_back(Expr::fromAtom(symbol.atom));
  numSymbols = named.size();
  unsigned numbers = 0;
  if (!table.empty())
    collect(signature.arguments, numbers);
}

void DescriptorSizes::collect(const Tree &tree, unsigned &numbers) {
  if (tree.kind == Tree::Kind::Tensor)
    for (auto [dim, size] : llvm::enumerate(signature.slots[tree.slot].sizes)) {
      places.push_back({tree.slot, static_cast<int64_t>(dim)});
      given.push_back(size);
    }
  if (tree.kind == Tree::Kind::Number)
    if (auto found = table.numbers.find(numbers++);
        found != table.numbers.end()) {
      places.push_back({tree.slot, -1});
      given.push_back(found->second);
    }
  for (const Tree &item : tree.items)
    collect(item, numbers);
}

int64_t DescriptorSizes::encode(const Expr &expr) {
  if (expr.isConstant())
    return expr.constantTerm();
  if (!llvm::is_contained(named, expr))
    named.push_back(expr);
  return -1 - (llvm::find(named, expr) - named.begin());
}

int64_t DescriptorSizes::encodeNumber(unsigned slot) {
  for (auto [place, size] : llvm::zip_equal(places, given))
    if (place.slot == slot)
      return size.isConstant() ? std::max<int64_t>(size.constantTerm(), 0)
                               : encode(size);
  return 0;
}

int64_t DescriptorSizes::step(Formula::Kind kind, int64_t a, int64_t b) {
  auto [found, isNew] = steps.try_emplace({kind, a, b}, formulas.size());
  if (isNew)
    formulas.push_back({kind, a, b});
  return found->second;
}

int64_t DescriptorSizes::stepOf(const Given &place) {
  return place.dim < 0 ? step(Formula::Number, place.slot)
                       : step(Formula::Dimension, place.slot, place.dim);
}

int64_t DescriptorSizes::stepOf(const Atom &atom) {
  if (atom.isVariable()) {
    if (auto found = stepOfSymbol.find(atom.id); found != stepOfSymbol.end())
      return found->second;
    std::optional<size_t> index = table.find(atom.id);
    return index ? step(Formula::Symbol, static_cast<int64_t>(*index), -1)
                 : stepOf(0);
  }
  static constexpr Formula::Kind kinds[] = {Formula::FloorDiv, Formula::Mod,
                                            Formula::Min, Formula::Max};
  int64_t lhs = stepOf(atom.lhs);
  return step(kinds[llvm::to_underlying(atom.kind) -
                    llvm::to_underlying(AtomKind::FloorDiv)],
              lhs, stepOf(atom.rhs));
}

int64_t DescriptorSizes::stepOf(const Expr &expr) {
  int64_t sum = step(Formula::Constant, expr.constantTerm());
  for (const Term &term : expr.terms()) {
    int64_t value = stepOf(term.factors.front());
    for (const Atom &factor : llvm::drop_begin(term.factors))
      value = step(Formula::Multiply, value, stepOf(factor));
    if (term.coefficient != 1)
      value = step(Formula::Multiply, value, stepOf(term.coefficient));
    sum = sum == stepOf(0) ? value : step(Formula::Add, sum, value);
  }
  return sum;
}

uint64_t DescriptorSizes::maskOf(const Expr &expr) const {
  uint64_t mask = 0;
  for (const Atom &symbol : symbolsOf(expr))
    if (size_t index = table.find(symbol.id).value_or(64);
        index < std::min<size_t>(numSymbols, 64))
      mask |= uint64_t{1} << index;
  return mask;
}

int64_t DescriptorSizes::minus(int64_t a, int64_t b) {
  return step(Formula::Add, a, step(Formula::Multiply, b, stepOf(-1)));
}

std::vector<DescriptorSizes::Need>
DescriptorSizes::solveSymbols(const runtime::Entry &entry) {
  std::vector<Need> needs;
  for (auto &[index, linear] : solveForSymbols(given)) {
    std::optional<size_t> number = table.find(linear.symbol.id);
    if (!number)
      continue;
    const Given &place = places[index];
    int64_t value = stepOf(place);
    if (!given[index].asAtom()) {
      int64_t rest = stepOf(linear.rest);
      value = linear.scale > 0 ? minus(value, rest) : minus(rest, value);
      value = step(Formula::FloorDiv, value, stepOf(std::abs(linear.scale)));
    }
    value = stepOfSymbol[linear.symbol.id] =
        step(Formula::Symbol, static_cast<int64_t>(*number), value);

    const SizeTable::Symbol &symbol = table.symbols[*number];
    Expr variable = Expr::fromAtom(symbol.atom);
    auto bound = [&](StringRef side, int64_t limit, int64_t margin) {
      needs.push_back(
          {margin,
           llvm::formatv(
               "{0}: {1} is the size {2}, and {3} must be {4} {5}{6}{7}",
               entry.slots[place.slot].label,
               place.dim < 0 ? "the value"
                             : "dimension " + std::to_string(place.dim),
               table.spell(given[index]), symbol.name, side, limit,
               symbol.reason.empty() ? "" : ", ", symbol.reason),
           maskOf(variable)});
    };
    Range range = variable.range();
    if (range.min != Range::lowest)
      bound("at least", range.min, minus(value, stepOf(range.min)));
    if (range.max != Range::highest)
      bound("at most", range.max, minus(stepOf(range.max), value));
  }
  return needs;
}

void DescriptorSizes::addRelations(const runtime::Entry &entry,
                                   std::vector<Need> &needs) {
  for (auto [place, size] : llvm::zip_equal(places, given))
    if (place.dim < 0) {
      int64_t actual = stepOf(place), excess = minus(actual, stepOf(size));
      needs.push_back(
          {step(Formula::Min, excess, minus(stepOf(0), excess)),
           llvm::formatv("{0}: value must equal the size {1}",
                         entry.slots[place.slot].label, table.spell(size)),
           maskOf(size)});
    }
  // In the order of SizeTable::Requirement::Kind.
  static constexpr thunderc_status statuses[] = {THUNDERC_INVALID_ARGUMENT,
                                                 THUNDERC_ASSERTION_FAILED,
                                                 THUNDERC_GUARD_FAILED};
  for (const SizeTable::Requirement &need : table.requirements)
    needs.push_back({stepOf(need.margin), need.message, maskOf(need.margin),
                     statuses[need.kind]});
}

void DescriptorSizes::describe(DescriptorImage &image, runtime::Entry &entry,
                               const Expr &workspaceBytes) {
  if (table.empty())
    return;
  std::vector<Need> needs = solveSymbols(entry);
  size_t numRanges = needs.size();
  addRelations(entry, needs);

  auto &sizes = image.allocate(entry.sizes).front();
  for (auto [to, from] : llvm::zip_equal(
           image.allocate(sizes.requirements, needs.size()), needs)) {
    image.point(to.message, image.intern(from.message));
    std::tie(to.margin, to.symbols, to.status) =
        std::tie(from.margin, from.symbols, from.status);
  }
  sizes.numRequirements = needs.size();
  sizes.numRanges = numRanges;

  auto stepsOf = [&](ArrayRef<Expr> exprs) {
    return image.intern(llvm::map_to_vector(
        exprs, [&](const Expr &expr) { return stepOf(expr); }));
  };
  image.point(sizes.named, stepsOf(named));
  image.point(sizes.reservations, stepsOf(table.reservations));
  sizes.numReservations = table.reservations.size();
  sizes.workspace = stepOf(workspaceBytes);
  sizes.numSymbols = table.symbols.size();
  for (const runtime::Slot &slot : ArrayRef(entry.slots, entry.numSlots))
    sizes.numLayoutValues += slot.isSymbolic ? 2 * slot.layout.ndim : 0;
  auto described = image.allocate(sizes.formulas, formulas.size());
  for (auto [to, from] : llvm::zip_equal(described, formulas))
    std::tie(to.kind, to.a, to.b) = std::tie(from.kind, from.a, from.b);
  sizes.numFormulas = described.size();

  auto texts = image.allocate(entry.signature.sizes, named.size());
  for (auto [to, from] : llvm::zip_equal(texts, named)) {
    image.point(to.text, image.intern(table.spell(from)));
    to.min = from.range().min;
    to.max = from.range().max;
  }
  entry.signature.num_sizes = texts.size();
  entry.signature.num_symbols = numSymbols;
  auto printed = image.allocate(entry.signature.printed_symbols, numSymbols);
  for (auto [to, from] : llvm::zip(printed, table.symbols))
    image.point(to, image.intern(from.printedName.empty() ? from.name
                                                          : from.printedName));
}
