//===- Control.h - Loops and branches of the kernel dialect -----*- C++ -*-===//

#ifndef THUNDERC_KERNEL_CONTROL_H
#define THUNDERC_KERNEL_CONTROL_H

#include "thunderc/Kernel/Ops.h"

#define GET_OP_CLASSES
#include "thunderc/Kernel/Control.h.inc"

namespace thunderc::kernel {

/// Visits a function's block of steps and every one within it, inner first.
void forEachBlock(Operation *function, function_ref<void(mlir::Block &)> visit);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CONTROL_H
