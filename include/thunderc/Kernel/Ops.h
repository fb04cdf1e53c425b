//===- Ops.h - The kernel dialect -------------------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_OPS_H
#define THUNDERC_KERNEL_OPS_H

#include "thunderc/Prims/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

#include "thunderc/Kernel/Dialect.h.inc"
#include "thunderc/Kernel/Enums.h.inc"
#include "thunderc/Kernel/Interfaces.h.inc"

#define GET_TYPEDEF_CLASSES
#include "thunderc/Kernel/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "thunderc/Kernel/Attrs.h.inc"
#define GET_OP_CLASSES
#include "thunderc/Kernel/Ops.h.inc"

namespace thunderc::kernel {

inline BufferType bufferType(Value buffer) {
  return llvm::cast<BufferType>(buffer.getType());
}

/// The buffers that a step of a program touches.
struct Effects {
  explicit Effects(Operation *step);

  llvm::SmallSetVector<Value, 8> reads, writes;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_OPS_H
