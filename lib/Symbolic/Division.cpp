//===- Division.cpp - Removing divisions and remainders -------------------===//

#include "thunderc/Symbolic/Expr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace thunderc;

namespace {
/// dividend = quotient * divisor + rest
struct Split {
  Expr quotient, rest;
};
} // namespace

static Split takeMultiples(const Expr &dividend, const Expr &divisor);

/// Long division by a sum. Any quotient is right, so the one that leaves the
/// fewest terms is taken.
static Split divideBySum(const Expr &dividend, const Expr &divisor) {
  ArrayRef<Term> terms = divisor.terms();
  Term leading = *std::ranges::max_element(
      terms, {}, [](const Term &t) { return t.factors.size(); });
  Expr unit = Expr::fromTerms({leading}, 0);
  Split best{0, dividend}, split = best;
  constexpr int maxRounds = 4;
  for (int round = 0; round < maxRounds; ++round) {
    Expr part = takeMultiples(split.rest, unit).quotient;
    split = {split.quotient + part, split.rest - part * divisor};
    if (split.rest.terms().size() < best.rest.terms().size())
      best = split;
  }
  return best;
}

/// Takes out the terms that are multiples of the divisor.
static Split takeMultiples(const Expr &dividend, const Expr &divisor) {
  if (dividend == divisor)
    return {1, 0};
  Term unit{{}, divisor.constantTerm()};
  if (!divisor.isConstant()) {
    if (divisor.terms().size() != 1 || divisor.constantTerm() != 0)
      return divideBySum(dividend, divisor);
    unit = divisor.terms().front();
  }
  if (unit.coefficient <= 0)
    return {0, dividend};

  std::vector<Term> quotient, rest;
  for (const Term &term : dividend.terms()) {
    if (term.coefficient % unit.coefficient != 0 ||
        !std::ranges::includes(term.factors, unit.factors)) {
      rest.push_back(term);
      continue;
    }
    Term &part = quotient.emplace_back();
    part.coefficient = term.coefficient / unit.coefficient;
    std::ranges::set_difference(term.factors, unit.factors,
                                std::back_inserter(part.factors));
  }
  int64_t offset = dividend.constantTerm(), whole = 0;
  if (divisor.isConstant()) {
    whole = llvm::divideFloorSigned(offset, unit.coefficient);
    offset = llvm::mod(offset, unit.coefficient);
  }
  return {Expr::fromTerms(std::move(quotient), whole),
          Expr::fromTerms(std::move(rest), offset)};
}

/// The quotient, if the dividend's range leaves only one.
static std::optional<int64_t> onlyQuotient(const Expr &a, const Expr &b) {
  if (!b.isConstant())
    return provablyIndexes(a, b) ? std::optional<int64_t>(0) : std::nullopt;
  Range range = a.range();
  int64_t least = llvm::divideFloorSigned(range.min, b.constantTerm());
  if (range.isBounded() &&
      least == llvm::divideFloorSigned(range.max, b.constantTerm()))
    return least;
  return std::nullopt;
}

/// Finds a factor g of the divisor with dividend = g * quotient + rest and
/// 0 <= rest < g. The rest then never carries into the quotient.
static std::optional<std::pair<int64_t, Split>>
findLowDigits(const Expr &dividend, const Expr &divisor) {
  int64_t content = divisor.constantTerm();
  for (const Term &term : divisor.terms())
    content = term.coefficient == Range::lowest
                  ? 1
                  : std::gcd(content, term.coefficient);
  for (const Term &term : dividend.terms()) {
    if (term.coefficient == Range::lowest)
      continue;
    int64_t factor = std::gcd(term.coefficient, content);
    if (factor == 1)
      continue;
    Split split = takeMultiples(dividend, factor);
    if (std::optional<int64_t> carry = onlyQuotient(split.rest, factor))
      return {{factor,
               {split.quotient + *carry, split.rest - Expr(*carry) * factor}}};
  }
  return std::nullopt;
}

static bool isNotPositive(const Expr &divisor) {
  return divisor.isConstant() && divisor.constantTerm() <= 0;
}

Expr thunderc::floorDiv(const Expr &a, const Expr &b) {
  if (isNotPositive(b))
    return 0;
  auto [quotient, rest] = takeMultiples(a, b);
  if (rest == 0)
    return quotient;
  if (std::optional<int64_t> only = onlyQuotient(rest, b))
    return quotient + *only;
  if (auto digits = findLowDigits(rest, b))
    return quotient +
           floorDiv(digits->second.quotient, floorDiv(b, digits->first));
  // By c * s: if dividing by s drops just a remainder, c is all that is left.
  if (ArrayRef<Term> terms = b.terms();
      terms.size() == 1 && b.constantTerm() == 0 && terms[0].coefficient > 1) {
    Expr unit = Expr::fromTerms({{terms[0].factors, 1}}, 0);
    if (Split split = takeMultiples(rest, unit);
        provablyIndexes(split.rest, unit))
      return quotient + floorDiv(split.quotient, terms[0].coefficient);
  }
  if (const Atom *inner = rest.asAtom()) {
    // The product of two constants may wrap around.
    if (inner->kind == AtomKind::FloorDiv && !isNotPositive(inner->rhs * b))
      return quotient + floorDiv(inner->lhs, inner->rhs * b);
    if (inner->kind == AtomKind::Mod && provablyDivides(b, inner->rhs))
      return quotient + mod(floorDiv(inner->lhs, b), floorDiv(inner->rhs, b));
  }
  return quotient + Expr::fromAtom({AtomKind::FloorDiv, 0, rest, b});
}

Expr thunderc::ceilDiv(const Expr &a, const Expr &b) {
  return floorDiv(a - 1, b) + 1;
}

Expr thunderc::mod(const Expr &a, const Expr &b) {
  if (isNotPositive(b))
    return 0;
  Expr rest = takeMultiples(a, b).rest;
  if (rest == 0)
    return 0;
  if (std::optional<int64_t> only = onlyQuotient(rest, b))
    return rest - b * *only;
  if (auto digits = findLowDigits(rest, b)) {
    auto &[factor, split] = *digits;
    return mod(split.quotient, floorDiv(b, factor)) * factor + split.rest;
  }
  if (const Atom *inner = rest.asAtom())
    if (inner->kind == AtomKind::Mod && provablyDivides(b, inner->rhs))
      return mod(inner->lhs, b);
  return Expr::fromAtom({AtomKind::Mod, 0, rest, b});
}
