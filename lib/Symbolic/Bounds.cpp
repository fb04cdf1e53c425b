//===- Bounds.cpp - Ranges, comparisons, minimum and maximum --------------===//

#include "thunderc/Symbolic/Expr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace thunderc;

static int64_t saturate(__int128 value) {
  return static_cast<int64_t>(
      std::clamp<__int128>(value, Range::lowest, Range::highest));
}

static Range add(Range a, Range b) {
  Range sum;
  if (a.min != Range::lowest && b.min != Range::lowest)
    sum.min = saturate(static_cast<__int128>(a.min) + b.min);
  if (a.max != Range::highest && b.max != Range::highest)
    sum.max = saturate(static_cast<__int128>(a.max) + b.max);
  return sum;
}

static Range multiply(Range a, Range b) {
  // An unbounded end has to stay so when it is multiplied by -1.
  auto widen = [](int64_t end) {
    bool unbounded = end == Range::lowest || end == Range::highest;
    return static_cast<__int128>(end) + (unbounded ? end / 4 : 0);
  };
  auto times = [&](int64_t x, int64_t y) {
    return saturate(widen(x) * widen(y));
  };
  auto [low, high] = std::minmax({times(a.min, b.min), times(a.min, b.max),
                                  times(a.max, b.min), times(a.max, b.max)});
  return {low, high};
}

static Range rangeOf(const Atom &atom) {
  Range a = atom.lhs.range(), b = atom.rhs.range();
  switch (atom.kind) {
  case AtomKind::FloorDiv: {
    int64_t least = std::max<int64_t>(b.min, 1);
    int64_t most = std::max<int64_t>(b.max, 1);
    Range quotient;
    if (a.min != Range::lowest)
      quotient.min = llvm::divideFloorSigned(a.min, a.min < 0 ? least : most);
    if (a.max != Range::highest)
      quotient.max = llvm::divideFloorSigned(a.max, a.max < 0 ? most : least);
    return quotient;
  }
  case AtomKind::Mod:
    return {0, add(b, {-1, -1}).max};
  case AtomKind::Min:
    return {std::min(a.min, b.min), std::min(a.max, b.max)};
  case AtomKind::Max:
    return {std::max(a.min, b.min), std::max(a.max, b.max)};
  default:
    // An axis of extent 0 takes no value, so any range is true of it.
    return {a.min, std::max(a.min, b.max)};
  }
}

Range Expr::range() const {
  Range total{offset, offset};
  for (const Term &term : terms()) {
    Range value{term.coefficient, term.coefficient};
    for (const Atom &atom : term.factors)
      value = multiply(value, rangeOf(atom));
    total = add(total, value);
  }
  return total;
}

/// A lower bound in terms of symbols. It puts each position at the end of its
/// range that makes its term smallest, which is how `j < n` is proved for
/// symbolic n.
static Expr symbolicLowerBound(const Expr &expr) {
  Expr bound = expr.constantTerm();
  for (const Term &term : expr.terms()) {
    bool nonNegative = llvm::all_of(
        term.factors, [](const Atom &atom) { return rangeOf(atom).min >= 0; });
    Expr value = term.coefficient;
    for (const Atom &atom : term.factors) {
      bool isPosition = atom.kind == AtomKind::Axis ||
                        atom.kind == AtomKind::Dynamic ||
                        (atom.kind == AtomKind::Mod && !atom.rhs.isConstant());
      if (!nonNegative || !isPosition)
        value *= Expr::fromAtom(atom);
      else if (term.coefficient > 0)
        value = 0;
      else
        value *= atom.kind == AtomKind::Mod ? atom.rhs - 1 : atom.rhs;
    }
    bound += value;
  }
  return bound;
}

bool thunderc::provablyLessEqual(const Expr &a, const Expr &b) {
  if (a.isConstant() && b.isConstant())
    return a.constantTerm() <= b.constantTerm();
  Range x = a.range(), y = b.range();
  if (x.max <= y.min && x.max != Range::highest && y.min != Range::lowest)
    return true;
  // The difference below could wrap around.
  constexpr Range safe{Range::lowest / 2, Range::highest / 2};
  if (!Range{a.constantTerm(), a.constantTerm()}.isWithin(safe) ||
      !Range{b.constantTerm(), b.constantTerm()}.isWithin(safe))
    return false;
  Expr difference = b - a;
  if (difference.range().min >= 0)
    return true;
  bool hasSymbolicExtent = false;
  difference.walk(
      [&](const Atom &atom) { hasSymbolicExtent |= !atom.rhs.isConstant(); });
  return hasSymbolicExtent && symbolicLowerBound(difference).range().min >= 0;
}

bool thunderc::provablyLess(const Expr &a, const Expr &b) {
  return a.constantTerm() != Range::highest && provablyLessEqual(a + 1, b);
}

Expr thunderc::min(const Expr &a, const Expr &b) {
  if (provablyLessEqual(a, b))
    return a;
  if (provablyLessEqual(b, a))
    return b;
  return Expr::fromAtom({AtomKind::Min, 0, a < b ? b : a, a < b ? a : b});
}

Expr thunderc::max(const Expr &a, const Expr &b) {
  if (provablyLessEqual(a, b))
    return b;
  if (provablyLessEqual(b, a))
    return a;
  return Expr::fromAtom({AtomKind::Max, 0, a < b ? b : a, a < b ? a : b});
}
