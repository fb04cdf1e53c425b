//===- Ops.h - The kernel dialect -------------------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_OPS_H
#define THUNDERC_KERNEL_OPS_H

#include "thunderc/Prims/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/SetVector.h"

namespace thunderc::kernel {
class Analysis;

template <typename Key>
using Counts = SmallVector<std::pair<Key, Expr>>;

/// Whether the op's region is scalar code.
bool hasBody(Operation *op);

struct StatusResource : mlir::SideEffects::Resource::Base<StatusResource> {
  StringRef getName() final { return "Status"; }
};
} // namespace thunderc::kernel

#include "thunderc/Kernel/Dialect.h.inc"
#include "thunderc/Kernel/Enums.h.inc"
#include "thunderc/Kernel/Interfaces.h.inc"

#include "thunderc/Kernel/AttrInterfaces.h.inc"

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

/// Gives the axes in a region that has just been parsed their extents.
void boundAxes(mlir::Region &region, ArrayRef<Expr> extents);

/// The buffers that a step touches, from the memory effects of it and of the
/// ops in it. An op that declares none is taken to write all its operands, and
/// to fail.
struct Effects {
  explicit Effects(Operation *step);

  llvm::SmallSetVector<Value, 8> reads, writes;
  bool mayFail = false;
};

/// The op, if it is a deferred check. It may be null.
inline CheckOp asDeferredCheck(Operation *op) {
  auto check = llvm::dyn_cast_if_present<CheckOp>(op);
  return check && check.getDeferred() ? check : nullptr;
}

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_OPS_H
