//===- Tuner.h - Choosing schedules by timing them --------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_TUNE_TUNER_H
#define THUNDERC_DRIVER_TUNE_TUNER_H

#include "thunderc/Driver/Driver.h"

namespace thunderc {

/// Runs a simplified module with each candidate schedule of its kernels, and
/// returns those that are faster than the default.
llvm::Expected<Tuning> tune(mlir::ModuleOp module, const Cpu &cpu,
                            const Options &options,
                            const WeightMatches &weights);

} // namespace thunderc

#endif // THUNDERC_DRIVER_TUNE_TUNER_H
