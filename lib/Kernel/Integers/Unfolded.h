//===- Unfolded.h - A dot's operand, without its views ----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_UNFOLDED_H
#define THUNDERC_KERNEL_INTEGERS_UNFOLDED_H

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Source.h"

namespace thunderc::kernel {

/// A dot's operand without its broadcasts and windows: a matrix or an image, in
/// which each element can be rounded and packed once. Its last dimension is the
/// *channels*, the summed axis whose neighbouring elements share a word.
struct Unfolded {
  static std::optional<Unfolded> of(prims::Builder &b, prims::DotOp dot,
                                    Value operand, int64_t channel);
  bool isPadded() const;
  /// Whether the dot sums along a dimension.
  bool isSummed(size_t dim, ArrayRef<int64_t> summed) const;
  /// Whether the dot reads all of the summed dimensions, as one row or one
  /// image. Only then may they share a scale: a slice can hide other values.
  bool hasWholeImages(prims::DotOp dot) const;

  Value tensor;
  /// The padding of zeros around an image.
  Exprs low, high;
  /// The dot's index into the padded tensor.
  Exprs index;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_UNFOLDED_H
