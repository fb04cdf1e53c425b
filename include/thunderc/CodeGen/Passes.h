//===- Passes.h - From kernels to the LLVM dialect --------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_PASSES_H
#define THUNDERC_CODEGEN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace thunderc {

/// emit-cpu: writes scheduled, planned kernels as loops over vectors.
std::unique_ptr<mlir::Pass> createEmitCpu();
/// emit-cuda: writes them as device code, in a gpu.module, and its launches.
std::unique_ptr<mlir::Pass> createEmitCuda();
/// lower-loops: takes either to the LLVM dialect.
std::unique_ptr<mlir::Pass> createLowerLoops();

constexpr llvm::StringLiteral deviceModuleName = "device";
/// The dialects of device code, and their translations to LLVM IR.
void registerCudaDialects(mlir::DialectRegistry &registry);

} // namespace thunderc

#endif // THUNDERC_CODEGEN_PASSES_H
