//===- Passes.h - From kernels to the LLVM dialect --------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_PASSES_H
#define THUNDERC_CODEGEN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace thunderc {

/// emit-cpu: writes scheduled, planned kernels as loops over vectors.
std::unique_ptr<mlir::Pass> createEmitCpu();
/// lower-loops: takes those to the LLVM dialect.
std::unique_ptr<mlir::Pass> createLowerLoops();

} // namespace thunderc

#endif // THUNDERC_CODEGEN_PASSES_H
