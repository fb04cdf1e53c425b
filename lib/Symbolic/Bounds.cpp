//===- Bounds.cpp - Ranges, extremes and typical values -------------------===//

#include "thunderc/Symbolic/Expr.h"

#include "Sum.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace thunderc;

/// What heuristics take an unknown size to be.
static constexpr int64_t typicalSize = 256;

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
  Range constant{offset, offset};
  return sum ? add(constant, sum->range) : constant;
}

Range thunderc::rangeOfTerms(ArrayRef<Term> terms) {
  Range total{0, 0};
  for (const Term &term : terms) {
    Range value{term.coefficient, term.coefficient};
    for (const Atom &atom : term.factors)
      value = multiply(value, rangeOf(atom));
    total = add(total, value);
  }
  return total;
}

/// The two expressions of which `expr` is the larger, or with Min the smaller.
static std::optional<std::pair<Expr, Expr>> alternativesOf(const Expr &expr,
                                                           AtomKind kind) {
  for (const Term &term : expr.terms()) {
    const Atom &atom = term.factors.front();
    if (term.factors.size() != 1 || atom.kind < AtomKind::Min ||
        term.coefficient != (atom.kind == kind ? 1 : -1))
      continue;
    Expr rest = expr - Expr::fromAtom(atom) * term.coefficient;
    return {{rest + atom.lhs * term.coefficient,
             rest + atom.rhs * term.coefficient}};
  }
  return std::nullopt;
}

static Expr extreme(AtomKind kind, const Expr &a, const Expr &b) {
  auto yields = [&](const Expr &x, const Expr &to) {
    return kind == AtomKind::Max ? provablyLessEqual(x, to)
                                 : provablyLessEqual(to, x);
  };
  if (yields(b, a))
    return a;
  if (yields(a, b))
    return b;
  // So that a slice of a slice has the size of the one slice that equals it.
  for (const auto &[x, y] : {std::pair(a, b), std::pair(b, a)})
    if (auto choices = x.axes() == 0 ? alternativesOf(x, kind) : std::nullopt) {
      if (yields(choices->first, y))
        return extreme(kind, choices->second, y);
      if (yields(choices->second, y))
        return extreme(kind, choices->first, y);
    }
  return Expr::fromAtom({kind, 0, a < b ? b : a, a < b ? a : b});
}

Expr thunderc::min(const Expr &a, const Expr &b) {
  return extreme(AtomKind::Min, a, b);
}

Expr thunderc::max(const Expr &a, const Expr &b) {
  return extreme(AtomKind::Max, a, b);
}

static int64_t typicalValue(const Atom &atom) {
  int64_t a = atom.lhs.hint(), b = atom.rhs.hint();
  switch (atom.kind) {
  case AtomKind::FloorDiv:
    return llvm::divideFloorSigned(a, std::max<int64_t>(b, 1));
  case AtomKind::Mod:
    return llvm::mod(a, std::max<int64_t>(b, 1));
  case AtomKind::Min:
    return std::min(a, b);
  case AtomKind::Max:
    return std::max(a, b);
  default:
    return std::max(
        std::min(std::max(typicalSize, saturate(2 * __int128{a})), b), a);
  }
}

int64_t Expr::hint() const {
  if (isConstant())
    return offset;
  // Heuristics divide by sizes, multiply them, and treat 1 as special.
  constexpr __int128 limit = int64_t{1} << 48;
  auto plausible = [&](__int128 value, Range range) {
    if (range.max > 0)
      value = std::max<__int128>(value, std::min<int64_t>(range.max, 2));
    return std::clamp(value, -limit, limit);
  };
  __int128 total = offset;
  for (const Term &term : terms()) {
    __int128 value = term.coefficient;
    for (const Atom &atom : term.factors)
      value = std::clamp(value * plausible(typicalValue(atom), rangeOf(atom)),
                         -limit, limit);
    total += value;
  }
  // Not 0 even for a size that is always that, though its form does not say so.
  auto typical = static_cast<int64_t>(plausible(total, range()));
  return typical == 0 ? 1 : typical;
}
