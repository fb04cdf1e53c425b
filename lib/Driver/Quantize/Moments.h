//===- Moments.h - Statistics of a weight's inputs --------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_MOMENTS_H
#define THUNDERC_DRIVER_QUANTIZE_MOMENTS_H

#include "llvm/ADT/ArrayRef.h"

#include <memory>
#include <vector>

namespace thunderc {

/// What calibration has seen of the rows of activations that a weight is
/// multiplied by. All the taps of a convolution share these.
struct Moments {
  Moments() = default;
  explicit Moments(int64_t channels);

  void addSums(llvm::ArrayRef<float> more);
  void addPeaks(llvm::ArrayRef<float> more);
  void merge(const Moments &other);
  bool isFinite() const;
  /// The relative error of rounding each row to bytes.
  double errorInBytes() const;
  /// The sum of the squares of the input that meets a column of the weight.
  float squaresOf(int64_t column) const;
  /// With the `sums` that the inputs would give if each channel were multiplied
  /// by its factor.
  Moments times(llvm::ArrayRef<float> factors) const;

  /// The channels come in blocks of this size. Only those in one block are
  /// paired in `sums`.
  int64_t block = 1;
  double rows = 0;
  /// The sum over the rows of (largest - smallest)^2.
  double spans = 0;
  /// [block][i][j]: the sum over the rows of channel i times channel j. Null
  /// without calibration. Weights with the same input share it.
  std::shared_ptr<std::vector<float>> sums;
  /// Each channel's largest value.
  std::vector<float> peaks;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_MOMENTS_H
