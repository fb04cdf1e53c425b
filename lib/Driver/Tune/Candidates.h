//===- Candidates.h - Choosing among a nest's schedules ---------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_TUNE_CANDIDATES_H
#define THUNDERC_DRIVER_TUNE_CANDIDATES_H

#include "thunderc/Driver/Driver.h"

namespace thunderc {

/// Has schedule-kernels take the schedules in `tuning`, and leave on each nest
/// the list of those that it could have taken.
void attachTuning(mlir::ModuleOp module, const Tuning &tuning);

struct Candidates {
  mlir::Operation *nest;
  std::string fingerprint;
  /// The default comes first.
  std::vector<std::string> schedules;
};
/// Once that module is scheduled, takes those lists and the tuning off it.
std::vector<Candidates> takeCandidates(mlir::ModuleOp module);

/// Warns of the tuned schedules that are no candidate of any of these nests.
void warnOfUnused(const Tuning &tuning, llvm::ArrayRef<Candidates> nests,
                  const Diagnose &diagnose);

} // namespace thunderc

#endif // THUNDERC_DRIVER_TUNE_CANDIDATES_H
