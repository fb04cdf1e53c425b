//===- Factor.h - A dot's operand, as scaled integers -----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_FACTOR_H
#define THUNDERC_KERNEL_INTEGERS_FACTOR_H

#include "thunderc/Prims/Attention.h"
#include "thunderc/Prims/Builder.h"

namespace thunderc::kernel {

/// An operand without its broadcasts and windows. The *channels* are the one
/// summed axis that words run along, and are its last dimension.
struct Unfolded {
  static std::optional<Unfolded> of(prims::Builder &b, prims::DotOp dot,
                                    Value operand, int64_t channel);
  /// Whether the dot sums along a dimension.
  bool isSummed(size_t dim, ArrayRef<int64_t> summed) const;
  /// Whether the summed dimensions hold one row or one image and nothing else,
  /// so that they may share a scale. A view can leave more in them.
  bool hasWholeImages(prims::DotOp dot) const;

  Value tensor;
  /// Zeros around it, which only windows have.
  Exprs low, high;
  /// Where the dot's axes read it, with those zeros.
  Exprs index;
};

/// A tensor's elements as (codes - zero) * scale. The sources' indices are over
/// that tensor's axes. The zero and the scale may be null.
struct Quantized {
  static std::optional<Quantized> of(Value tensor);

  prims::Source codes, zero, scale;
  /// Of the codes, and of codes - zero.
  Range codeRange, range;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_FACTOR_H
