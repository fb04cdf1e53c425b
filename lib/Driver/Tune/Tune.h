//===- Tune.h - --tune and --tuning -----------------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_TUNE_TUNE_H
#define THUNDERC_DRIVER_TUNE_TUNE_H

#include "thunderc/Driver/Driver.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// Runs a simplified module with each candidate schedule of its kernels.
llvm::Expected<Tuning> tune(mlir::ModuleOp module, const Cpu &cpu,
                            const Options &options,
                            const WeightMatches &weights);

/// Has a module that is not yet scheduled take these schedules.
void requestSchedules(mlir::ModuleOp module, const Tuning &tuning);

/// A nest, its fingerprint, and its candidate schedules, the default first.
struct TunedNest {
  mlir::Operation *nest;
  std::string fingerprint;
  std::vector<std::string> candidates;
};
/// Once that module is scheduled, removes what the request has left in it.
std::vector<TunedNest> takeTunedNests(mlir::ModuleOp module);

/// Warns of the schedules that none of these nests has taken.
void warnOfUnused(const Tuning &tuning, llvm::ArrayRef<TunedNest> nests,
                  const Options &options);

} // namespace thunderc

#endif // THUNDERC_DRIVER_TUNE_TUNE_H
