//===- Proofs.cpp - Inequalities between expressions ----------------------===//
//
// Ranges settle most. With symbols they do not: `j < n` holds for every n. Then
// atoms are replaced, one at a time, by the bound that makes the difference
// smallest, until its range shows that it is not negative.
//
//===----------------------------------------------------------------------===//

#include "thunderc/Symbolic/Symbols.h"

#include "llvm/ADT/STLExtras.h"
#include <map>

using namespace thunderc;

static bool isPosition(const Atom &atom) {
  return atom.kind == AtomKind::Axis || atom.kind == AtomKind::Dynamic;
}

/// A variable's largest value. An axis that has any has an extent above 0, so
/// `max(n, 0)` is `n` there.
static Expr lastOf(const Atom &variable) {
  Expr extent = variable.extent();
  const Atom *atom = isPosition(variable) ? extent.asAtom() : nullptr;
  return atom && atom->kind == AtomKind::Max && atom->rhs == 0 ? atom->lhs - 1
                                                               : variable.rhs;
}

/// A lower bound, with each position at the end of its range that makes its
/// term smallest.
static Expr atWorstPositions(const Expr &expr) {
  std::vector<Term> bound;
  for (const Term &term : expr.terms()) {
    bool nonNegative = llvm::all_of(term.factors, [](const Atom &atom) {
      return Expr::fromAtom(atom).range().min >= 0;
    });
    Expr value = term.coefficient;
    for (const Atom &atom : term.factors) {
      bool isRemainder = atom.kind == AtomKind::Mod && !atom.rhs.isConstant();
      if (!nonNegative || !(isPosition(atom) || isRemainder))
        value *= Expr::fromAtom(atom);
      else if (term.coefficient > 0)
        value = 0;
      else
        value *= isRemainder ? atom.rhs - 1 : atom.rhs;
    }
    llvm::append_range(bound, value.terms());
    bound.push_back({{}, value.constantTerm()});
  }
  return Expr::fromTerms(std::move(bound), expr.constantTerm());
}

static bool mentions(const Expr &expr,
                     function_ref<bool(const Atom &)> wanted) {
  bool found = false;
  expr.walk([&](const Atom &atom) { found |= wanted(atom); });
  return found;
}

/// Whether a product of two such expressions cannot wrap around.
static bool isSmall(const Expr &expr) {
  auto fits = [](int64_t value) { return llvm::isInt<31>(value); };
  return fits(expr.constantTerm()) &&
         llvm::all_of(expr.terms(),
                      [&](const Term &term) { return fits(term.coefficient); });
}

/// An atom goes before those that its bounds may name, so that they can cancel.
static const Atom &nextToReplace(const Expr &expr) {
  auto rank = [](const Atom &atom) {
    if (atom.isVariable())
      return isPosition(atom) ? 3 + !atom.rhs.isConstant() : 0;
    if (mentions(atom.lhs, isPosition) || mentions(atom.rhs, isPosition))
      return 5;
    return atom.kind >= AtomKind::Min ? 2 : 1;
  };
  const Atom *best = &expr.terms().front().factors.front();
  for (const Term &term : expr.terms())
    for (const Atom &atom : term.factors)
      if (rank(atom) > rank(*best))
        best = &atom;
  return *best;
}

namespace {
class Prover {
public:
  bool isNonNegative(const Expr &expr);

private:
  /// Proves `scale * atom + rest >= 0` from the atom's lower or upper bounds.
  bool holdsAtEnd(const Expr &scale, const Atom &atom, const Expr &rest,
                  bool upper);

  /// Cases multiply, and a proof that takes long is seldom found.
  int steps = 96;
};
} // namespace

bool Prover::holdsAtEnd(const Expr &scale, const Atom &atom, const Expr &rest,
                        bool upper) {
  auto holdsAt = [&](const Expr &value) {
    return isSmall(value) && isNonNegative(scale * value + rest);
  };
  const Expr &a = atom.lhs, &b = atom.rhs;
  if (atom.isVariable())
    return holdsAt(upper ? lastOf(atom) : a);
  if (atom.kind >= AtomKind::Min)
    return upper == (atom.kind == AtomKind::Max) ? holdsAt(a) && holdsAt(b)
                                                 : holdsAt(a) || holdsAt(b);
  if (atom.kind == AtomKind::Mod)
    return upper ? holdsAt(b - 1) || (a.range().min >= 0 && holdsAt(a))
                 : holdsAt(0);

  // Multiplied by the divisor, a quotient is within one divisor of the
  // dividend.
  if (b.isConstant() && isSmall(a) && isSmall(b) &&
      isNonNegative(scale * (upper ? a : a - b + 1) + (rest + 1) * b - 1))
    return true;
  if (upper && mentions(a, isPosition))
    if (Expr most = -atWorstPositions(-a); !mentions(most, isPosition))
      return holdsAt(floorDiv(most, b));
  Range range = Expr::fromAtom(atom).range();
  return holdsAt(upper ? range.max : range.min);
}

bool Prover::isNonNegative(const Expr &expr) {
  Range range = expr.range();
  if (range.min >= 0 || range.max < 0 || --steps < 0 || !isSmall(expr))
    return range.min >= 0;

  const Atom &atom = nextToReplace(expr);
  std::vector<Term> with, without;
  for (Term term : expr.terms()) {
    auto found = llvm::find(term.factors, atom);
    bool has = found != term.factors.end();
    if (has)
      term.factors.erase(found);
    (has ? with : without).push_back(std::move(term));
  }
  Expr scale = Expr::fromTerms(std::move(with), 0);
  Expr rest = Expr::fromTerms(std::move(without), expr.constantTerm());
  // What is linear in the atom is smallest at one of its ends.
  Range sign = scale.range();
  return (sign.max <= 0 || holdsAtEnd(scale, atom, rest, /*upper=*/false)) &&
         ((sign.min >= 0 && sign.max > 0) ||
          holdsAtEnd(scale, atom, rest, /*upper=*/true));
}

/// Layers of one size ask the same questions, and each takes a search.
static bool searchForProof(const Expr &difference) {
  constexpr size_t maxRemembered = 1 << 14;
  thread_local std::map<Expr, bool> answers;
  if (auto found = answers.find(difference); found != answers.end())
    return found->second;
  bool holds = Prover().isNonNegative(difference);
  if (answers.size() == maxRemembered)
    answers.clear();
  return answers[difference] = holds;
}

bool thunderc::provablyLessEqual(const Expr &a, const Expr &b) {
  if (a.isConstant() && b.isConstant())
    return a.constantTerm() <= b.constantTerm();
  Range x = a.range(), y = b.range();
  if (b == Range::highest || a == Range::lowest ||
      (x.max <= y.min && x.max != Range::highest && y.min != Range::lowest))
    return true;
  // The difference below could wrap around.
  constexpr Range safe{Range::lowest / 2, Range::highest / 2};
  if (!Range{a.constantTerm(), a.constantTerm()}.isWithin(safe) ||
      !Range{b.constantTerm(), b.constantTerm()}.isWithin(safe))
    return false;
  Expr difference = b - a;
  if (difference.range().min >= 0)
    return true;
  if (mentions(difference,
               [](const Atom &atom) { return !atom.rhs.isConstant(); }) &&
      atWorstPositions(difference).range().min >= 0)
    return true;
  return !symbolsOf(difference).empty() && searchForProof(difference);
}

bool thunderc::provablyLess(const Expr &a, const Expr &b) {
  return a.constantTerm() != Range::highest && provablyLessEqual(a + 1, b);
}
