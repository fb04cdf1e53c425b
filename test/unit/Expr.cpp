//===- Expr.cpp - Simplification keeps values; ranges and proofs hold -----===//

#include "thunderc/Symbolic/Expr.h"

#include "llvm/Support/MathExtras.h"

#include <doctest/doctest.h>

#include <functional>
#include <random>

using namespace thunderc;

namespace {
/// An expression, and the same arithmetic done on plain numbers.
struct Sample {
  Expr expr;
  std::function<int64_t(ArrayRef<Expr>)> value;
};
} // namespace

/// An expression over axes with these extents, or over these symbols.
static Sample draw(std::mt19937 &random, ArrayRef<Expr> extents, int depth,
                   bool asSymbols = false) {
  auto below = [&](size_t limit) {
    return static_cast<int64_t>(random() % limit);
  };
  if (depth == 0) {
    int64_t axis = below(extents.size()), scale = below(17) - 4,
            shift = below(9) - 4;
    Expr variable = asSymbols ? extents[axis] : Expr::axis(axis, extents[axis]);
    return {variable * scale + shift, [=](ArrayRef<Expr> at) {
              return at[axis].constantTerm() * scale + shift;
            }};
  }
  Sample a = draw(random, extents, depth - 1, asSymbols),
         b = draw(random, extents, below(depth), asSymbols);
  int64_t n = below(12) + 1;
  switch (below(7)) {
  case 0:
    return {floorDiv(a.expr, n),
            [=](auto at) { return llvm::divideFloorSigned(a.value(at), n); }};
  case 1:
    return {mod(a.expr, n), [=](auto at) { return llvm::mod(a.value(at), n); }};
  case 2:
    return {min(a.expr, b.expr),
            [=](auto at) { return std::min(a.value(at), b.value(at)); }};
  case 3:
    return {max(a.expr, b.expr),
            [=](auto at) { return std::max(a.value(at), b.value(at)); }};
  case 4:
    return {a.expr * b.expr,
            [=](auto at) { return a.value(at) * b.value(at); }};
  default:
    return {a.expr * n + b.expr,
            [=](auto at) { return a.value(at) * n + b.value(at); }};
  }
}

TEST_CASE(
    "a simplified expression has the value and the range of the original") {
  std::mt19937 random(0);
  for (int trial = 0; trial < 3000; ++trial) {
    Exprs extents{random() % 6 + 1, random() % 12 + 1, 4};
    Sample sample = draw(random, extents, trial % 4 + 1);
    for (int probe = 0; probe < 8; ++probe) {
      Exprs at;
      for (const Expr &extent : extents)
        at.emplace_back(random() % extent.constantTerm());
      int64_t value = sample.value(at);
      INFO(sample.expr.str(), " at ", str(at));
      REQUIRE(sample.expr.substituteAxes(at).asConstant() == value);
      REQUIRE(Range{value, value}.isWithin(sample.expr.range()));
    }
  }
}

TEST_CASE("ranges remove the divisions of a reshape") {
  Expr i = Expr::axis(0, 6), j = Expr::axis(1, 8), flat = Expr::axis(2, 48);
  CHECK(floorDiv(i * 8 + j, 8) == i);
  CHECK(mod(i * 8 + j, 8) == j);
  CHECK(floorDiv(i * 8 + j, 16) == floorDiv(i, 2));
  CHECK(floorDiv(flat, 8) * 8 + mod(flat, 8) == flat);
  CHECK(floorDiv(flat, 12) * 12 + floorDiv(mod(flat, 12), 4) * 4 +
            mod(flat, 4) ==
        flat);
  CHECK(floorDiv(i * 8 + j + 1, 8) != i);
}

TEST_CASE("the same holds for symbolic sizes") {
  Expr m = Expr::symbol(0), n = Expr::symbol(1);
  Expr offset = Expr::axis(0, m) * n + Expr::axis(1, n);
  CHECK(floorDiv(offset, n) == Expr::axis(0, m));
  CHECK(mod(offset, n) == Expr::axis(1, n));
  CHECK(offset.strideOf(0) == n);
  CHECK(provablyIndexes(offset, m * n));
  CHECK_FALSE(provablyIndexes(offset + 1, m * n));
  CHECK_FALSE(provablyLessEqual(m, n));
}

TEST_CASE("a reshape with symbolic sizes leaves no division") {
  Expr l = Expr::symbol(0), m = Expr::symbol(1), n = Expr::symbol(2) + 3;
  Expr flat = Expr::axis(0, l * m * n);
  CHECK(floorDiv(flat, m) * m * 8 + mod(flat, m) * 8 == flat * 8);
  CHECK(floorDiv(flat, m * n) * m * n + floorDiv(mod(flat, m * n), n) * n +
            mod(flat, n) ==
        flat);
  CHECK(floorDiv(Expr::axis(0, m) * n + Expr::axis(1, n), n) ==
        Expr::axis(0, m));
  CHECK(floorDiv(Expr::axis(0, l * m) * 8 + Expr::axis(1, 8), m * 8) ==
        floorDiv(Expr::axis(0, l * m), m));
}

TEST_CASE("the indices of slices with symbolic sizes are in range") {
  Expr m = Expr::symbol(0), n = Expr::symbol(1), row = Expr::axis(0, m) * n;
  CHECK(provablyIndexes(row + Expr::axis(1, ceilDiv(n, 2)) * 2, m * n));
  CHECK(provablyIndexes(row + Expr::axis(1, min(n, 8)), m * n));
  CHECK(provablyIndexes(row + Expr::axis(1, max(n - 1, 0)) + 1, m * n));
  CHECK_FALSE(provablyIndexes(row + Expr::axis(1, max(n - 1, 0)) + 2, m * n));
  CHECK(max(max(n - 1, 0) - 1, 0) == max(n - 2, 0));
}

TEST_CASE("what is proved and simplified with symbols is true") {
  std::mt19937 random(1);
  Exprs symbols{Expr::symbol(0), Expr::symbol(1, {2, 9}), Expr::symbol(2)};
  int proofs = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    Sample a = draw(random, symbols, trial % 3, /*asSymbols=*/true),
           b = draw(random, symbols, trial % 2, /*asSymbols=*/true);
    Expr divisor = symbols[1] + trial % 2;
    Expr quotient = floorDiv(a.expr, divisor), rest = mod(a.expr, divisor);
    bool proved = provablyLessEqual(a.expr, b.expr);
    proofs += proved;
    for (int probe = 0; probe < 8; ++probe) {
      Exprs at{random() % 12, random() % 8 + 2, random() % 3};
      auto valueOf = [&](const Expr &expr) {
        return expr.substitute([&](const Atom &s) { return at[s.id]; });
      };
      INFO(a.expr.str(), " and ", b.expr.str(), " at ", str(at));
      REQUIRE(valueOf(a.expr) == a.value(at));
      REQUIRE(valueOf(quotient) == floorDiv(a.value(at), valueOf(divisor)));
      REQUIRE(valueOf(rest) == mod(a.value(at), valueOf(divisor)));
      REQUIRE((!proved || a.value(at) <= b.value(at)));
    }
  }
  CHECK(proofs > 200);
}

TEST_CASE("heuristics can divide by the hint of any formula") {
  Expr step = Expr::symbol(0, {1, Range::highest});
  CHECK((floorDiv(-1, step) + 1).hint() == 1);
  CHECK(min(0, 1000 - step).hint() == 1);
}

TEST_CASE("comparisons do not wrap around") {
  CHECK_FALSE(provablyLess(Range::highest, 0));
  CHECK(provablyLess(Range::lowest, 0));
}

TEST_CASE("a stride exists only where an axis is linear") {
  Expr i = Expr::axis(0, 6), j = Expr::axis(1, 8);
  CHECK((i * 3 + floorDiv(j, 2)).strideOf(0) == Expr(3));
  CHECK_FALSE((i * 3 + floorDiv(j, 2)).strideOf(1));
  CHECK_FALSE((i * j).strideOf(0));
}
