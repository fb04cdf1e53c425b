//===- Scales.h - Applying the scales of a product's sums -------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_SCALES_H
#define THUNDERC_KERNEL_INTEGERS_SCALES_H

#include "thunderc/Prims/Builder.h"

namespace thunderc::kernel {

/// What a product's integer sums are multiplied by.
class Scales {
public:
  /// For a result of these sizes. `areGiven` says that the scales come from the
  /// program, not from --quantize. They may then be huge or tiny, and nothing
  /// may overflow or underflow unless it would in eager.
  Scales(prims::Builder &b, ArrayRef<Expr> sizes, bool areGiven)
      : b(b), sizes(sizes), areGiven(areGiven) {}

  /// Adds an operand's scale. It has the result's axes, and then any that are
  /// summed.
  void add(Value scale);
  /// Applies the scales that are the same for all groups.
  Value applyTo(Value total) const;

  /// The product of the scales that differ between groups. Null if none does.
  Value ofGroups;

private:
  prims::Builder &b;
  ArrayRef<Expr> sizes;
  bool areGiven;
  SmallVector<Value, 2> ofTotal;
};

/// Fails the call if a scale is so large that `level * scale` is infinite
/// for a level of this magnitude. Eager would multiply with that infinity,
/// which a sum of integers cannot reproduce.
void checkScale(prims::Builder &b, Value scale, int64_t largestLevel);
/// The scale in f32. Fails the call where that would cost an f64 one more than
/// a rounding.
Value narrowScale(prims::Builder &b, Value scale);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_SCALES_H
