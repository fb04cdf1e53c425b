//===- Formats.h - Choosing each weight's format ----------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_FORMATS_H
#define THUNDERC_DRIVER_QUANTIZE_FORMATS_H

#include "Quantize/Matrices.h"

#include "thunderc/Driver/Driver.h"

namespace thunderc {

class Formats {
public:
  Formats(mlir::ModuleOp module, const Cpu &cpu, const Options &options);

  /// Rounds in the fastest format that is accurate enough. Nothing if the
  /// weight has to stay as it is.
  std::optional<Rounded> round(const Matrix &matrix,
                               const WeightMatches &weights) const;

private:
  bool suitsNibbles(const Matrix &matrix) const;
  bool suitsRowsOfBytes(const Matrix &matrix) const;
  std::optional<Rounded> roundForFixedScales(const Matrix &matrix,
                                             std::vector<float> values) const;

  const Options &options;
  /// Their errors reach a result directly, so they keep 8 bits.
  llvm::DenseSet<Operation *> lastProducts;
  /// Whether a CPU multiplies unsigned bytes, and whether one does so only if
  /// the weight has light runs.
  bool hasBytes = false, wantsLightRuns = false;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_FORMATS_H
