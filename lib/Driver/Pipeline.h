//===- Pipeline.h - The passes, in order ------------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_PIPELINE_H
#define THUNDERC_DRIVER_PIPELINE_H

#include "Weights/Prepare.h"

#include "thunderc/Driver/Driver.h"

#include "mlir/Pass/PassManager.h"

namespace thunderc {

/// Takes the modules from one level to another. They are one program for
/// several CPUs, and share the weights that they pack alike. What fills those
/// goes to `prepare`.
mlir::LogicalResult runPipeline(llvm::ArrayRef<mlir::ModuleOp> variants,
                                Level from, Level to, const Options &options,
                                mlir::TimingScope &timing, Prepare &prepare);

/// Takes the steps that fold-constants has split off to loops, for a CPU.
mlir::LogicalResult runPreparePipeline(mlir::ModuleOp prepare, bool optimize);

} // namespace thunderc

#endif // THUNDERC_DRIVER_PIPELINE_H
