//===- Transform.h - Winograd's F(m, 3) in one dimension --------*- C++ -*-===//
//
// Three taps over m + 2 inputs give m outputs. Read as polynomials, that takes
// one product at each of m + 2 points: 0, infinity, and pairs +p and -p. In two
// dimensions a patch of m * m pixels then costs (m + 2)^2 products for each
// pair of channels, not 9 m^2.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRAD_TRANSFORM_H
#define THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRAD_TRANSFORM_H

#include "Builder/NestBuilder.h"

namespace thunderc::kernel::winograd {

/// A row or a column of a patch.
using Line = SmallVector<Value, 6>;

/// The points are in the order 0, +p, -p, ..., infinity.
struct Transform {
  int64_t outputs() const { return 2 * std::ssize(pairs); }
  int64_t points() const { return outputs() + 2; }

  /// A tap's coefficient in the filter's value at a point.
  double weightOf(int64_t point, int64_t tap) const;
  /// The input transform: from m + 2 inputs to a value at each point.
  Line toPoints(NestBuilder &nest, const Line &inputs) const;
  /// The output transform: from a product at each point to m outputs.
  Line fromPoints(NestBuilder &nest, const Line &products) const;

  /// The p of each pair of points.
  ArrayRef<double> pairs;
};

} // namespace thunderc::kernel::winograd

#endif // THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRAD_TRANSFORM_H
