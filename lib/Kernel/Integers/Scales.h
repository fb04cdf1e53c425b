//===- Scales.h - Applying the scales of a product's sums -------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_SCALES_H
#define THUNDERC_KERNEL_INTEGERS_SCALES_H

#include "thunderc/Prims/Builder.h"

namespace thunderc::kernel {

/// What a product's integer sums are multiplied by.
class Scales {
public:
  /// For a result of these sizes. If the program gave the scales, they can have
  /// any size, and nothing may overflow or underflow unless its floats would.
  Scales(prims::Builder &b, ArrayRef<Expr> sizes, bool areGiven)
      : b(b), sizes(sizes), areGiven(areGiven) {}

  /// An operand's. It has the result's axes, and then any that are summed.
  void add(Value scale);
  /// Applies those that are the same for all groups.
  Value applyTo(Value total) const;

  /// Null if none differs between groups.
  Value ofGroups;

private:
  prims::Builder &b;
  ArrayRef<Expr> sizes;
  bool areGiven;
  SmallVector<Value, 2> ofTotal;
};

/// Fails the call if a finite scale is so large that `level * scale` overflows
/// for a level of this magnitude. Eager would multiply with that infinity,
/// which a sum of integers cannot reproduce.
void checkScale(prims::Builder &b, Value scale, int64_t largestLevel);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_SCALES_H
