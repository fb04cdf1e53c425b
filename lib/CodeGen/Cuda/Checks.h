//===- Checks.h - The kernel that reports deferred checks -------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CUDA_CHECKS_H
#define THUNDERC_CODEGEN_CUDA_CHECKS_H

#include "Cuda/Device.h"

namespace thunderc::codegen {

/// The deferred checks that are to be reported when `last` is reached: none if
/// the next op is one too, or else all those that lead up to it.
SmallVector<kernel::CheckOp> checksEndingAt(kernel::CheckOp last);

/// Three parameters for each of so many fit in the 4 KB that any driver takes.
constexpr size_t maxChecksPerLaunch = 128;

/// Writes a kernel for one thread, up to its return. Its parameters are the
/// address of a runtime::cuda::Verdict and a ticket, and then for each check
/// the addresses of its two operands and of its message on the host. Unless the
/// verdict holds a failure, it gets the first that there is. Then it gets the
/// ticket.
mlir::LLVM::LLVMFuncOp emitVerdict(Builder &b, Device &device, size_t checks);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_CHECKS_H
