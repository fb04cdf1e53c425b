//===- Resampling.h - Weighted sums along one dimension ---------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_LAYERS_RESAMPLING_H
#define THUNDERC_IMPORT_OPERATIONS_LAYERS_RESAMPLING_H

#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

/// Result i is the sum over t of `weights[i, t] * x[indices[i, t]]`. With no
/// weights there is one t, and elements are only moved.
struct Taps {
  Tensor indices;
  MaybeTensor weights = std::nullopt;

  /// Taps that move: `index` is an expression over axis 0, which has `size`.
  static Taps moving(const Expr &size, const Expr &index) {
    return {builder().iota({size, 1}, index)};
  }
};

/// Applies one set of taps to each of the last dimensions.
Tensor resample(const Tensor &x, ArrayRef<Taps> taps);
/// Likewise for uint8, in eager's fixed-point arithmetic. Weights are f64.
Tensor resampleBytes(const Tensor &x, ArrayRef<Taps> taps);
/// The adjoint, which gives the gradient of an input of `shape`.
Tensor resampleBackward(const Tensor &grad, ArrayRef<Taps> taps,
                        ArrayRef<Expr> shape);

/// Keys's cubic convolution kernel, at a distance of at most 2.
inline Tensor cubicKernel(const Tensor &distance, double a = -0.75) {
  Tensor x = abs(distance);
  return where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1,
               ((a * x - 5 * a) * x + 8 * a) * x - 4 * a);
}

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_LAYERS_RESAMPLING_H
