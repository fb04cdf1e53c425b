//===- Expr.cpp - The normal form, sums and products ----------------------===//

#include "thunderc/Symbolic/Expr.h"
#include "Sum.h"

#include "llvm/ADT/STLExtras.h"

using namespace thunderc;

static int64_t wrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
}
static int64_t wrappingMul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
}
static uint64_t axisBit(unsigned id) { return 1ULL << std::min(id, 63U); }

Expr Atom::extent() const { return rhs + 1; }

Expr Expr::symbol(unsigned id, Range range) {
  return fromAtom({AtomKind::Symbol, id, range.min, range.max});
}

Expr Expr::axis(unsigned id, const Expr &extent) {
  return extent == 1 ? 0 : fromAtom({AtomKind::Axis, id, 0, extent - 1});
}

Expr Expr::dynamic(unsigned id, const Expr &extent) {
  return extent == 1 ? 0 : fromAtom({AtomKind::Dynamic, id, 0, extent - 1});
}

Expr Expr::fromAtom(const Atom &atom) { return fromTerms({{{atom}, 1}}, 0); }

/// The terms less those of `part`, if all of those are among them.
static std::optional<std::vector<Term>> without(ArrayRef<Term> terms,
                                                ArrayRef<Term> part) {
  if (!std::ranges::includes(terms, part))
    return std::nullopt;
  std::vector<Term> rest;
  std::ranges::set_difference(terms, part, std::back_inserter(rest));
  return rest;
}

/// x mod c + c * (x floordiv c) = x. This undoes a reshape of contiguous data.
static std::optional<Expr> recombine(ArrayRef<Term> terms, int64_t offset) {
  for (const Term &low : terms)
    for (const Atom &digit : low.factors) {
      if (digit.kind != AtomKind::Mod)
        continue;
      Expr quotient = floorDiv(digit.lhs, digit.rhs);
      Term others = low;
      others.factors.erase(llvm::find(others.factors, digit));
      Expr scale = Expr::fromTerms({others}, 0);
      for (const Term &high : terms)
        for (const Atom &next : high.factors) {
          const Atom *atom = quotient.asAtom();
          bool isTop = atom && *atom == next;
          if (!isTop && (next.kind != AtomKind::Mod || next.lhs != quotient))
            continue;
          Expr carried = scale * digit.rhs * Expr::fromAtom(next);
          if (auto rest = without(*without(terms, low), carried.terms()))
            return Expr::fromTerms(std::move(*rest), offset) +
                   scale * (isTop ? digit.lhs
                                  : mod(digit.lhs, digit.rhs * next.rhs));
        }
    }
  return std::nullopt;
}

Expr Expr::fromTerms(std::vector<Term> terms, int64_t offset) {
  llvm::sort(terms);
  Sum sum;
  for (Term &term : terms) {
    if (term.factors.empty()) {
      offset = wrappingAdd(offset, term.coefficient);
    } else if (!sum.terms.empty() && sum.terms.back().factors == term.factors) {
      int64_t &total = sum.terms.back().coefficient;
      total = wrappingAdd(total, term.coefficient);
    } else {
      sum.terms.push_back(std::move(term));
    }
  }
  llvm::erase_if(sum.terms, [](const Term &t) { return t.coefficient == 0; });
  Expr result(offset);
  if (sum.terms.empty())
    return result;
  if (sum.terms.size() > 1)
    if (std::optional<Expr> shorter = recombine(sum.terms, offset))
      return *shorter;

  for (const Term &term : sum.terms) {
    sum.hash = llvm::hash_combine(sum.hash, term.coefficient);
    for (const Atom &atom : term.factors) {
      sum.hash =
          llvm::hash_combine(sum.hash, atom.kind, atom.id, atom.lhs, atom.rhs);
      sum.axes |= atom.kind == AtomKind::Axis
                      ? axisBit(atom.id)
                      : atom.lhs.axes() | atom.rhs.axes();
    }
  }
  sum.range = rangeOfTerms(sum.terms);
  result.sum = std::make_shared<const Sum>(std::move(sum));
  return result;
}

ArrayRef<Term> Expr::terms() const {
  return sum ? ArrayRef<Term>(sum->terms) : ArrayRef<Term>();
}

int64_t Expr::countAtoms() const {
  int64_t atoms = 0;
  walk([&](const Atom &) { ++atoms; });
  return atoms;
}

const Atom *Expr::asAtom() const {
  if (offset != 0 || terms().size() != 1)
    return nullptr;
  const Term &term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1
             ? &term.factors.front()
             : nullptr;
}

void Expr::walk(function_ref<void(const Atom &)> visit) const {
  for (const Term &term : terms())
    for (const Atom &atom : term.factors) {
      if (!atom.isVariable()) {
        atom.lhs.walk(visit);
        atom.rhs.walk(visit);
      }
      visit(atom);
    }
}

uint64_t Expr::axes() const { return sum ? sum->axes : 0; }

bool Expr::usesAxis(unsigned id) const {
  bool found = (axes() & axisBit(id)) != 0;
  if (found && id >= 63) {
    found = false;
    walk([&](const Atom &atom) {
      found |= atom.kind == AtomKind::Axis && atom.id == id;
    });
  }
  return found;
}

std::optional<Expr> Expr::strideOf(unsigned axisId) const {
  if (!usesAxis(axisId))
    return Expr(0);
  std::vector<Term> stride;
  for (const Term &term : terms()) {
    Term rest{{}, term.coefficient};
    bool restVaries = false;
    for (const Atom &atom : term.factors) {
      if (atom.kind == AtomKind::Axis && atom.id == axisId)
        continue;
      if (atom.lhs.usesAxis(axisId) || atom.rhs.usesAxis(axisId))
        return std::nullopt;
      restVaries |= atom.kind == AtomKind::Axis ||
                    atom.kind == AtomKind::Dynamic ||
                    (atom.lhs.axes() | atom.rhs.axes()) != 0;
      rest.factors.push_back(atom);
    }
    size_t power = term.factors.size() - rest.factors.size();
    if (power > 1 || (power == 1 && restVaries))
      return std::nullopt;
    if (power == 1)
      stride.push_back(std::move(rest));
  }
  return fromTerms(std::move(stride), 0);
}

Expr Expr::substitute(
    function_ref<std::optional<Expr>(const Atom &)> lookup) const {
  auto replace = [&](const Atom &atom) {
    if (atom.isVariable()) {
      std::optional<Expr> value = lookup(atom);
      return value ? *value : fromAtom(atom);
    }
    Expr a = atom.lhs.substitute(lookup), b = atom.rhs.substitute(lookup);
    if (a == atom.lhs && b == atom.rhs)
      return fromAtom(atom);
    switch (atom.kind) {
    case AtomKind::FloorDiv:
      return floorDiv(a, b);
    case AtomKind::Mod:
      return mod(a, b);
    case AtomKind::Min:
      return min(a, b);
    default:
      return max(a, b);
    }
  };
  if (isConstant())
    return *this;
  // One sort of all terms, since adding them one by one takes quadratic time.
  std::vector<Term> replaced;
  for (const Term &term : terms()) {
    Expr value = term.coefficient;
    for (const Atom &atom : term.factors)
      value *= replace(atom);
    llvm::append_range(replaced, value.terms());
    replaced.push_back({{}, value.offset});
  }
  return fromTerms(std::move(replaced), offset);
}

Expr Expr::substituteAxes(ArrayRef<Expr> positions) const {
  if (axes() == 0)
    return *this;
  return substitute([&](const Atom &variable) -> std::optional<Expr> {
    if (variable.kind == AtomKind::Axis)
      return positions[variable.id];
    return std::nullopt;
  });
}

std::strong_ordering Expr::operator<=>(const Expr &other) const {
  if (sum != other.sum) {
    ArrayRef<Term> a = terms(), b = other.terms();
    auto order = std::lexicographical_compare_three_way(a.begin(), a.end(),
                                                        b.begin(), b.end());
    if (order != 0)
      return order;
  }
  return offset <=> other.offset;
}

namespace thunderc {

llvm::hash_code hash_value(const Expr &expr) {
  return llvm::hash_combine(expr.offset,
                            expr.sum ? expr.sum->hash : llvm::hash_code(0));
}

Expr operator+(const Expr &a, const Expr &b) {
  int64_t offset = wrappingAdd(a.constantTerm(), b.constantTerm());
  if (a.isConstant() && b.isConstant())
    return offset;
  if (a == 0 || b == 0)
    return a == 0 ? b : a;
  std::vector<Term> terms = a.terms();
  llvm::append_range(terms, b.terms());
  return Expr::fromTerms(std::move(terms), offset);
}

Expr operator*(const Expr &a, const Expr &b) {
  int64_t offset = wrappingMul(a.constantTerm(), b.constantTerm());
  if (a.isConstant() && b.isConstant())
    return offset;
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  std::vector<Term> terms;
  auto addScaled = [&](ArrayRef<Term> source, int64_t scale) {
    if (scale != 0)
      for (const Term &term : source)
        terms.push_back({term.factors, wrappingMul(term.coefficient, scale)});
  };
  addScaled(a.terms(), b.constantTerm());
  addScaled(b.terms(), a.constantTerm());
  for (const Term &x : a.terms())
    for (const Term &y : b.terms()) {
      Term term{x.factors, wrappingMul(x.coefficient, y.coefficient)};
      llvm::append_range(term.factors, y.factors);
      llvm::sort(term.factors);
      terms.push_back(std::move(term));
    }
  return Expr::fromTerms(std::move(terms), offset);
}

Expr product(ArrayRef<Expr> factors) {
  Expr result = 1;
  for (const Expr &factor : factors)
    result *= factor;
  return result;
}

Exprs axesOf(ArrayRef<Expr> extents) {
  Exprs axes;
  for (auto [id, extent] : llvm::enumerate(extents))
    axes.push_back(Expr::axis(id, extent));
  return axes;
}

} // namespace thunderc
