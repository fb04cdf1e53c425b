//===- Rounding.h - From a matrix of floats to codes ------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_ROUNDING_H
#define THUNDERC_DRIVER_QUANTIZE_ROUNDING_H

#include "llvm/ADT/ArrayRef.h"

#include <memory>
#include <vector>

namespace thunderc {

/// How the inputs that a matrix multiplies vary together: the sums of their
/// products in pairs, within each block of channels. All the taps of a window
/// share them.
struct Moments {
  Moments() = default;
  explicit Moments(int64_t channels);

  void add(llvm::ArrayRef<float> more);
  void addPeaks(llvm::ArrayRef<float> more);
  void merge(const Moments &other);
  bool isFinite() const;
  /// The relative error of rounding each row to bytes.
  double errorInBytes() const;
  float squaresOf(int64_t column) const;
  /// Of the inputs times a factor for each channel.
  Moments times(llvm::ArrayRef<float> factors) const;

  int64_t block = 1;
  double rows = 0;
  /// The sum over the rows of the square of each one's range.
  double spans = 0;
  /// Null without calibration. Matrices with one input share it.
  std::shared_ptr<std::vector<float>> sums;
  /// Each channel's largest value.
  std::vector<float> peaks;
};

/// A matrix as codes * scales, with a bf16 scale for each group along a row.
struct Rounded {
  int bits;
  int64_t group;
  std::vector<int8_t> codes;
  std::vector<uint16_t> scales;
  /// The error's norm over the matrix's, weighted by the inputs' sizes.
  double error = 0;
  /// Whether its runs have been made light, for inputs in unsigned bytes.
  bool isForBytes = false;
  /// If there are any, it is for inputs whose channels are multiplied by these.
  std::vector<float> factors = {};
};

/// The group for 8 bits: a whole row, unless smaller ones round much better.
int64_t chooseGroup(llvm::ArrayRef<float> matrix, int64_t columns);

/// With moments, each rounding error is made up for in the codes still to be
/// chosen, as in GPTQ (Frantar et al., 2022).
Rounded roundMatrix(llvm::ArrayRef<float> matrix, int64_t columns, int bits,
                    int64_t group, const Moments &moments,
                    bool wantsLightRuns = false);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_ROUNDING_H
