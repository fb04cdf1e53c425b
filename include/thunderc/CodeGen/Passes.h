//===- Passes.h - From kernels to the LLVM dialect --------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_PASSES_H
#define THUNDERC_CODEGEN_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace thunderc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "thunderc/CodeGen/Passes.h.inc"

constexpr llvm::StringLiteral deviceModuleName = "device";
/// On the host's module: that it calls cuBLAS, and how many constants it has
/// the runtime copy to the GPU.
constexpr llvm::StringLiteral usesBlasAttribute = "cuda.uses_blas",
                              numConstantsAttribute = "cuda.constants";
/// The dialects of device code, and their translations to LLVM IR.
void registerCudaDialects(mlir::DialectRegistry &registry);

} // namespace thunderc

#endif // THUNDERC_CODEGEN_PASSES_H
