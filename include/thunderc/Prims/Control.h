//===- Control.h - Loops and branches of the prims dialect ------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_CONTROL_H
#define THUNDERC_PRIMS_CONTROL_H

#include "thunderc/Prims/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "thunderc/Prims/Control.h.inc"

namespace thunderc::prims {

inline bool isControl(Operation *op) { return llvm::isa<WhileOp, IfOp>(op); }
inline Operation *yieldOf(mlir::Region &region) {
  return &region.front().back();
}

/// Whether the caller passes it. Other block arguments are a loop's carries.
bool isArgument(Value value);
/// Whether one of the op's regions defines it, at any depth.
inline bool isInside(Value value, Operation *op) {
  return op->isAncestor(value.getParentBlock()->getParentOp());
}
/// The bool that a predicate always is.
std::optional<bool> constantOf(Value predicate);

/// What flows into result k: each branch's value, or a carry's first and next.
SmallVector<Value, 2> sourcesOf(Operation *op, unsigned k);

/// Replaces a loop or a branch by one with a further result like each of
/// `models`. A loop's new carries start as those. The caller sees to the
/// yields.
Operation *addResults(Operation *op, ValueRange models);
/// Likewise drops results, and their carries, which must be unused.
Operation *dropResults(Operation *op, const llvm::BitVector &dropped);

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_CONTROL_H
