//===- Quantized.h - A tensor as scaled integers ----------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_QUANTIZED_H
#define THUNDERC_KERNEL_INTEGERS_QUANTIZED_H

#include "thunderc/Prims/Source.h"

namespace thunderc::kernel {

/// A tensor's elements as (codes - zero) * scale. The *levels* are codes -
/// zero.
struct Quantized {
  /// Recognises that formula among the ops that compute the tensor.
  static std::optional<Quantized> of(Value tensor);
  /// In magnitude, and at least 1.
  int64_t largestLevel() const {
    return std::max({-levelRange.min, levelRange.max, int64_t{1}});
  }

  /// Indexed by the tensor's axes. The zero and the scale may be null.
  prims::Source codes, zero, scale;
  Range codeRange, levelRange;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_QUANTIZED_H
