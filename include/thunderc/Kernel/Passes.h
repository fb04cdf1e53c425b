//===- Passes.h - Passes over the kernel dialect ----------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_PASSES_H
#define THUNDERC_KERNEL_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace thunderc::kernel {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_PASSES_H
