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
/// The dialects of device code, and their translations to LLVM IR.
void registerCudaDialects(mlir::DialectRegistry &registry);

} // namespace thunderc

#endif // THUNDERC_CODEGEN_PASSES_H
