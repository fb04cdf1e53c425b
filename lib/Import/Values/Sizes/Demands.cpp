//===- Demands.cpp - Relations that a program needs of its sizes ----------===//

#include "Values/Sizes/Scope.h"

namespace thunderc::importer {

std::string spelt(const Expr &expr) {
  return SizeScope::current().attempt.table.spell(expr);
}

/// The values of the margin's one symbol that keep it from being negative, if
/// they are a range.
static std::optional<Range> solve(const Expr &margin, const Atom &symbol) {
  auto within = [&](Range range) {
    return margin.substitute([&](const Atom &) {
      return range.min == range.max ? range.min
                                    : Expr::symbol(symbol.id, range);
    });
  };
  auto holdsAt = [&](int64_t value) {
    return within({value, value}).constantTerm() >= 0;
  };
  // Bisection finds an edge, and two proofs show that it is the only one.
  constexpr int64_t far = 1 << 30;
  Range all = Expr::fromAtom(symbol).range();
  int64_t low = std::max(all.min, -far), high = std::min(all.max, far);
  bool holdsBelow = holdsAt(low);
  if (low >= high || holdsBelow == holdsAt(high))
    return std::nullopt;
  while (low + 1 < high) {
    int64_t middle = (low + high) >> 1;
    (holdsAt(middle) == holdsBelow ? low : high) = middle;
  }
  Range good{all.min, low}, bad{high, all.max};
  if (!holdsBelow)
    std::swap(good, bad);
  if (provablyLessEqual(0, within(good)) && provablyLess(within(bad), 0))
    return good;
  return std::nullopt;
}

/// `relation` has a place for each of the two sizes.
static bool demand(const Expr &margin, const char *relation, const Expr &a,
                   const Expr &b) {
  if (provablyLessEqual(0, margin) || provablyLess(margin, 0))
    return provablyLessEqual(0, margin);
  SizeScope &scope = SizeScope::current();
  SmallVector<Atom, 2> symbols = symbolsOf(margin);
  if (symbols.size() == 1 && scope.isOfEveryCall(margin))
    if (std::optional<Range> range = solve(margin, symbols.front())) {
      scope.narrow(symbols.front(), *range);
      return true;
    }
  scope.check(margin, llvm::formatv(relation, spelt(a), spelt(b)));
  return true;
}

bool demandAtMost(const Expr &a, const Expr &b) {
  if (provablyLessEqual(a, b) || provablyLess(b, a))
    return provablyLessEqual(a, b);
  return demand(b - a, "{0} <= {1}", a, b);
}

bool demandDivides(const Expr &divisor, const Expr &a) {
  return demand(-mod(a, divisor), "{0} divides {1}", divisor, a);
}

bool demandDifferent(const Expr &a, const Expr &b) {
  return demand(max(a - b, b - a) - 1, "{0} != {1}", a, b);
}

bool demandElements(ArrayRef<Expr> sizes) {
  return llvm::all_of(sizes, [](const Expr &size) {
    if (size.terms().size() != 1 || size.constantTerm() != 0)
      return demandLess(0, size);
    return llvm::all_of(size.terms().front().factors, [](const Atom &factor) {
      return demandLess(0, Expr::fromAtom(factor));
    });
  });
}

/// Replaces a symbol that the equation `difference == 0` gives, if the result
/// is as plain a size: a sum of products of other symbols.
static void eliminate(const Expr &difference) {
  SmallVector<Atom, 2> symbols = symbolsOf(difference);
  for (const Atom &symbol : llvm::reverse(symbols)) {
    std::optional<Linear> linear = Linear::in(difference, symbol);
    if (!linear || linear->rest.isConstant())
      continue;
    Expr scaled = linear->scale > 0 ? -linear->rest : linear->rest;
    int64_t scale = std::abs(linear->scale);
    if (provablyDivides(scale, scaled) && provablyLessEqual(0, scaled) &&
        !llvm::is_contained(symbolsOf(scaled), symbol))
      SizeScope::current().replace(symbol, floorDiv(scaled, scale));
  }
}

bool demandEqual(const Expr &a, const Expr &b) {
  if (a == b || provablyLess(a, b) || provablyLess(b, a))
    return a == b;
  SizeScope &scope = SizeScope::current();
  if (scope.isOfEveryCall(a - b))
    eliminate(a - b);
  if (!demand(a - b, "{0} == {1}", a, b) || !demand(b - a, "{0} == {1}", a, b))
    return false;
  scope.unify(a, b);
  return true;
}

bool demandEqual(ArrayRef<Expr> a, ArrayRef<Expr> b) {
  return a.size() == b.size() &&
         llvm::all_of_zip(a, b, [](const Expr &x, const Expr &y) {
           return demandEqual(x, y);
         });
}

bool countsAsOne(const Expr &size) {
  return size == 1 || (provablyLessEqual(size, 1) && demandEqual(size, 1));
}

Expr fromStart(const Expr &index, const Expr &size) {
  if (provablyLessEqual(0, index) || provablyLess(index, 0))
    return provablyLess(index, 0) ? index + size : index;
  // An int may well have either sign, but an expression of sizes seldom does.
  if (llvm::any_of(symbolsOf(index), [](const Atom &symbol) {
        return provablyLess(symbol.lhs, 0);
      }))
    return index + size * min(max(-index, 0), 1);
  bool isNegative = index.range().max <= 0;
  isNegative ? demandLess(index, 0) : demandAtMost(0, index);
  return isNegative ? index + size : index;
}

Tensor withSizes(const Tensor &x, ArrayRef<Expr> sizes) {
  if (x.shape() == sizes)
    return x;
  return builder().reindex(x, sizes, viewAxes(sizes));
}

} // namespace thunderc::importer
