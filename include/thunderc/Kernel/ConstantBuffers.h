//===- ConstantBuffers.h - What is computed at compile time -----*- C++ -*-===//

#ifndef THUNDERC_KERNEL_CONSTANTBUFFERS_H
#define THUNDERC_KERNEL_CONSTANTBUFFERS_H

#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

/// Whether it is a weight, or is marked as computed from weights alone.
bool isConstantBuffer(Value buffer);
/// Whether the step runs at compile time.
bool fillsConstant(Operation *step);

/// Whether a constant is small enough beside the buffers it is computed from.
bool isWorthKeeping(Value buffer, ArrayRef<Value> sources);
/// For a pass that adds a nest after mark-constants. If the nest reads only
/// constants, marks the new buffer that it alone fills.
void markIfConstant(NestOp nest);

/// The module in which fold-constants leaves what it takes out of a program.
constexpr llvm::StringLiteral prepareModuleName = "prepare";

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CONSTANTBUFFERS_H
