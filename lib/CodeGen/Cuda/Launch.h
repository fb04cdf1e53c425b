//===- Launch.h - The body of one kernel function ---------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CUDA_LAUNCH_H
#define THUNDERC_CODEGEN_CUDA_LAUNCH_H

#include "Cuda/Device.h"

namespace thunderc::codegen {

struct Grid {
  Expr blocks;
  int64_t threads = 0;
};

/// From sm_90 on, a kernel is started while the one before it still runs, and
/// begins by waiting for that. None of its parameters may be `noalias`: loads
/// of such are taken to be constant, and `ptxas` may move them above the wait.
void emitWait(Builder &b, Device &device, mlir::LLVM::LLVMFuncOp function);

/// Writes a nest, a launch of several, or attention into `function`, whose
/// parameters are `buffers`.
Grid emitLaunch(Builder &b, Device &device, ElementEmitter &elements,
                Operation *step, mlir::LLVM::LLVMFuncOp function,
                ArrayRef<Value> buffers);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_LAUNCH_H
