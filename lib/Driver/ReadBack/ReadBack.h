//===- ReadBack.h - Going on from emitted IR --------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_READBACK_READBACK_H
#define THUNDERC_DRIVER_READBACK_READBACK_H

#include "Weights/Prepare.h"

#include "thunderc/Driver/Driver.h"

namespace thunderc {

/// Records on a module what readBack needs to know.
void markLevel(mlir::ModuleOp module, Level level, llvm::StringRef target);

/// Whether the main buffer is MLIR's text, and not a trace.
bool isIr(const llvm::SourceMgr &sources);

/// Parses it and sets its `level`, if it can be compiled on to `wanted`.
mlir::OwningOpRef<mlir::ModuleOp> readBack(llvm::SourceMgr &sources,
                                           mlir::MLIRContext &context,
                                           llvm::StringRef target, Level wanted,
                                           Level &level, Prepare &prepare);

} // namespace thunderc

#endif // THUNDERC_DRIVER_READBACK_READBACK_H
