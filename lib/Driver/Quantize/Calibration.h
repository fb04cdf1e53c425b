//===- Calibration.h - Running the samples before and after -----*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_CALIBRATION_H
#define THUNDERC_DRIVER_QUANTIZE_CALIBRATION_H

#include "Quantize/Matrices.h"

#include "thunderc/Driver/Driver.h"

namespace thunderc {

/// Runs the samples of --calibrate, before and after the weights are rounded.
class Calibration {
public:
  Calibration(mlir::ModuleOp module, const Options &options,
              const WeightMatches &weights)
      : module(module), options(options), weights(weights) {}

  /// Runs the float program, and gives the matrices their moments.
  llvm::Error measure(llvm::MutableArrayRef<Matrix> matrices);
  /// Runs the module as it is now, and notes how far each result has moved.
  llvm::Error report();

private:
  mlir::ModuleOp module;
  const Options &options;
  const WeightMatches &weights;
  /// The float program's results, in the order in which they came.
  std::vector<std::vector<float>> expected;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_CALIBRATION_H
