//===- Rounding.h - From a matrix of floats to codes ------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_ROUNDING_H
#define THUNDERC_DRIVER_QUANTIZE_ROUNDING_H

#include "Quantize/Moments.h"

namespace thunderc {

/// A matrix as codes * scales, with a bf16 scale for each group along a row.
struct Rounded {
  int bits;
  int64_t group;
  std::vector<int8_t> codes;
  std::vector<uint16_t> scales;
  /// The error's norm over the matrix's, weighted by the inputs' sizes.
  double error = 0;
  /// Whether its products may round their inputs to unsigned bytes.
  bool isForBytes = false;
  /// If not empty, each column has been divided by its channel's factor, and
  /// the inputs have to be multiplied by it.
  std::vector<float> factors = {};
};

/// The group for 8 bits: a whole row, unless smaller ones round much better.
int64_t chooseGroup(llvm::ArrayRef<float> matrix, int64_t columns);

/// With moments, it favours the columns whose inputs are large, and compensates
/// for rounding errors (see Feedback.h). Runs.h explains light runs.
Rounded roundMatrix(llvm::ArrayRef<float> matrix, int64_t columns, int bits,
                    int64_t group, const Moments &moments,
                    bool wantsLightRuns = false);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_ROUNDING_H
