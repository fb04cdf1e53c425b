//===- Strides.h - Eager PyTorch's stride rules -----------------*- C++ -*-===//
//
// docs/strides.md states the rules in words.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_PRIMS_STRIDES_H
#define THUNDERC_PRIMS_STRIDES_H

#include "thunderc/Symbolic/Expr.h"

namespace thunderc {

struct Layout {
  ArrayRef<Expr> sizes, strides;

  bool isContiguous() const;
  bool isChannelsLast() const;
  /// Packed in some order of dimensions, with no gap and no overlap.
  bool isDense() const;
  bool suggestsChannelsLast() const;
  /// Whether a stride of 0 makes several elements share one place.
  bool repeatsElements() const;
  /// False if each dimension steps over all that the smaller strides reach.
  bool mayOverlap() const;
  /// The elements from the first to the last, gaps included.
  Expr span() const;
  Expr offsetOf(ArrayRef<Expr> index) const;
  /// The index of the element at `offset`, if the layout has no overlap.
  Exprs indexOf(const Expr &offset) const;
  /// The dimensions, from the smallest stride to the largest.
  SmallVector<int64_t> innermostFirst() const;
};

/// Packs `order`, innermost first. If clamped, size 0 counts as 1.
Exprs packedStrides(ArrayRef<Expr> sizes, ArrayRef<int64_t> order,
                    bool clamped = true);
Exprs contiguousStrides(ArrayRef<Expr> sizes);
Exprs channelsLastStrides(ArrayRef<Expr> sizes);
/// What `clone` gives.
Exprs preservedStrides(Layout operand);
/// What an elementwise operation gives, on operands that broadcast to `sizes`.
Exprs elementwiseStrides(ArrayRef<Expr> sizes, ArrayRef<Layout> operands);
/// What `view` gives, unless it raises.
std::optional<Exprs> viewStrides(Layout operand, ArrayRef<Expr> sizes);

} // namespace thunderc

#endif // THUNDERC_PRIMS_STRIDES_H
