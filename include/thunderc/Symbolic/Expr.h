//===- Expr.h - Sizes, strides and indices ----------------------*- C++ -*-===//
//
// An integer expression in a normal form: a constant plus a sorted sum of
// terms, each a coefficient times a product of atoms. Every variable carries
// its range, which is what lets `(8*i + j) floordiv 8` become `i` when j < 8.
//
// MLIR's AffineExpr does not serve: it has no ranges, and no normal form for
// products of symbols.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_SYMBOLIC_EXPR_H
#define THUNDERC_SYMBOLIC_EXPR_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <compare>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace thunderc {
using llvm::ArrayRef;
using llvm::function_ref;
using llvm::SmallVector;
using llvm::StringRef;

/// The values that an expression can take, both ends included. Arithmetic
/// saturates, so the limits of int64_t stand for "unbounded".
struct Range {
  static constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
  static constexpr int64_t highest = std::numeric_limits<int64_t>::max();
  int64_t min = lowest, max = highest;

  bool isBounded() const { return min != lowest && max != highest; }
  bool isWithin(Range outer) const {
    return min >= outer.min && max <= outer.max;
  }
  bool operator==(const Range &) const = default;
};

enum class AtomKind : uint8_t {
  /// `s3`: a size that is known only when the library is called.
  Symbol,
  /// `i3`: a position along an axis, from 0 up to its extent.
  Axis,
  /// `d3`: a position read from a tensor, from 0 up to its extent.
  Dynamic,
  FloorDiv,
  Mod,
  Min,
  Max,
};

struct Atom;
struct Term;

class Expr {
public:
  /// Implicit, because a constant is the common case. It allocates nothing.
  Expr(int64_t value = 0) : offset(value) {}

  static Expr symbol(unsigned id, Range range = {0, Range::highest});
  /// A variable in [0, extent); just 0 if the extent is 1.
  static Expr axis(unsigned id, const Expr &extent);
  static Expr dynamic(unsigned id, const Expr &extent);
  /// Sorts and merges `terms`.
  static Expr fromTerms(std::vector<Term> terms, int64_t offset);
  static Expr fromAtom(const Atom &atom);

  bool isConstant() const { return !sum; }
  std::optional<int64_t> asConstant() const {
    return sum ? std::nullopt : std::optional(offset);
  }
  /// The value if it is constant, else a typical one. For heuristics only.
  int64_t hint() const;
  Range range() const;

  int64_t constantTerm() const { return offset; }
  ArrayRef<Term> terms() const;
  /// The atom, if the expression is nothing else.
  const Atom *asAtom() const;

  /// Visits every atom, operands first.
  void walk(function_ref<void(const Atom &)> visit) const;
  /// How many atoms `walk` visits.
  int64_t countAtoms() const;
  /// Bit k is set if axis k occurs. Axes from 63 up share the last bit.
  uint64_t axes() const;
  bool usesAxis(unsigned id) const;
  /// The c in `c * axis + rest`, if neither c nor rest depends on the axis and
  /// c depends on no other axis.
  std::optional<Expr> strideOf(unsigned axisId) const;

  /// Replaces the variables for which `lookup` gives a value, and simplifies.
  Expr substitute(function_ref<std::optional<Expr>(const Atom &)> lookup) const;
  /// Replaces axis k by `positions[k]`.
  Expr substituteAxes(ArrayRef<Expr> positions) const;

  /// Compares forms, not values: `a != b` means "not known to be equal".
  bool operator==(const Expr &other) const { return (*this <=> other) == 0; }
  std::strong_ordering operator<=>(const Expr &other) const;
  friend llvm::hash_code hash_value(const Expr &expr);

  std::string str() const;

private:
  struct Sum;
  int64_t offset;
  std::shared_ptr<const Sum> sum;
};

struct Atom {
  AtomKind kind;
  /// Which variable, for the three kinds that are variables.
  unsigned id = 0;
  /// The operands. A variable takes the values from `lhs` to `rhs`.
  Expr lhs, rhs;

  bool isVariable() const { return kind <= AtomKind::Dynamic; }
  Expr extent() const;
  auto operator<=>(const Atom &) const = default;
};

struct Term {
  std::vector<Atom> factors;
  int64_t coefficient;

  auto operator<=>(const Term &) const = default;
};

// These wrap around on overflow, as the generated code does.
Expr operator+(const Expr &a, const Expr &b);
Expr operator*(const Expr &a, const Expr &b);
inline Expr operator-(const Expr &a) { return a * -1; }
inline Expr operator-(const Expr &a, const Expr &b) { return a + -b; }
inline Expr &operator+=(Expr &a, const Expr &b) { return a = a + b; }
inline Expr &operator*=(Expr &a, const Expr &b) { return a = a * b; }

/// Division rounds down. The divisor is positive; 0 gives 0.
Expr floorDiv(const Expr &a, const Expr &b);
Expr ceilDiv(const Expr &a, const Expr &b);
Expr mod(const Expr &a, const Expr &b);
Expr min(const Expr &a, const Expr &b);
Expr max(const Expr &a, const Expr &b);

// These hold only if they can be proved for every value of the variables.
bool provablyLessEqual(const Expr &a, const Expr &b);
bool provablyLess(const Expr &a, const Expr &b);
inline bool provablyIndexes(const Expr &index, const Expr &extent) {
  return provablyLessEqual(0, index) && provablyLess(index, extent);
}
inline bool provablyDivides(const Expr &divisor, const Expr &a) {
  return mod(a, divisor) == 0;
}

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Expr &expr);

using Exprs = SmallVector<Expr, 4>;

Expr product(ArrayRef<Expr> factors);
/// Axis k with extent `extents[k]`, for every k.
Exprs axesOf(ArrayRef<Expr> extents);
/// Prints `[2, s0, 4]`.
std::string str(ArrayRef<Expr> exprs);

} // namespace thunderc

#endif // THUNDERC_SYMBOLIC_EXPR_H
