//===- Constants.h - Buffers known at compile time --------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_CONSTANTS_H
#define THUNDERC_KERNEL_CONSTANTS_H

#include "thunderc/Kernel/Ops.h"

#include "llvm/ADT/DenseSet.h"

#define GET_OP_CLASSES
#include "thunderc/Kernel/Weights.h.inc"

namespace thunderc::kernel {

/// The buffers under `root` that fold-constants fills at compile time: weights,
/// data, and what nests and sorts compute from those alone. Without a weight
/// the set is empty.
llvm::DenseSet<Value> findConstantBuffers(Operation *root);

/// Whether the step runs at compile time.
bool fillsConstant(Operation *step, const llvm::DenseSet<Value> &constants);

/// The module in which fold-constants leaves what it takes out of a program.
constexpr llvm::StringLiteral prepareModuleName = "prepare";

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CONSTANTS_H
