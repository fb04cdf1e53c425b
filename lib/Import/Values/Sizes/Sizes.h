//===- Sizes.h - What rows may ask of symbolic sizes ------------*- C++ -*-===//
//
// `a == b` on two sizes means "equal in every call". Where eager would raise
// unless something holds, a row writes `require(demandEqual(a, b), ...)`. A
// demand is false only if no call can meet it. If it depends on the call, it is
// true, and the library checks it.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_VALUES_SIZES_SIZES_H
#define THUNDERC_IMPORT_VALUES_SIZES_SIZES_H

#include "Values/Tensor.h"

namespace thunderc::importer {

bool demandAtMost(const Expr &a, const Expr &b);
inline bool demandLess(const Expr &a, const Expr &b) {
  return a != Range::highest && demandAtMost(a + 1, b);
}
inline bool demandIndexes(const Expr &index, const Expr &size) {
  return demandAtMost(0, index) && demandLess(index, size);
}
bool demandDivides(const Expr &divisor, const Expr &a);
bool demandDifferent(const Expr &a, const Expr &b);
/// That none of the sizes is 0.
bool demandElements(ArrayRef<Expr> sizes);
/// Once this is true, the call's operands have one form for the two sizes.
bool demandEqual(const Expr &a, const Expr &b);
bool demandEqual(ArrayRef<Expr> a, ArrayRef<Expr> b);

// Where eager decides by a size, these take the way that most calls would, and
// demand it.

/// A size that is at most 1, such as that of `x[-1:]`, is taken to be 1.
bool countsAsOne(const Expr &size);
/// An index that counts from the end if it is negative, counted from the start.
Expr fromStart(const Expr &index, const Expr &size);

/// With the names that the trace has for its symbols.
std::string spelt(const Expr &size);
/// A view of x with sizes that are equal to its own in other forms.
Tensor withSizes(const Tensor &x, ArrayRef<Expr> sizes);

/// An int as a size, if the arguments decide it.
std::optional<Expr> knownSize(const Tensor &number);
/// Whether that is so of tensors' sizes alone, with no int argument.
bool isOfSizes(const Tensor &number);
/// As knownSize, but an int that comes from data gets a symbol.
Expr sizeOf(const Tensor &number);
/// One integer element as a size, which is known to lie in `range`.
Expr sizeFromData(const Tensor &count, Range range = {0, Range::highest});
/// Makes an assertion about sizes a check of the arguments, if it can be one.
/// Otherwise it only learns from it, and returns false.
bool assertOnSizes(const Tensor &condition, StringRef message);
/// Makes a condition on sizes a guard of the call, if it is one of integers.
bool guardSizes(const Tensor &condition, StringRef message);
/// Says that a value is a Python number, which nothing can write to.
void noteNumber(mlir::Value number);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_VALUES_SIZES_SIZES_H
