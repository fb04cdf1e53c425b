//===- Weights.h - Tensors known at compile time ----------------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_WEIGHTS_H
#define THUNDERC_PRIMS_WEIGHTS_H

#include "thunderc/Prims/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/DenseSet.h"

#define GET_OP_CLASSES
#include "thunderc/Prims/Weights.h.inc"

namespace thunderc::prims {

/// The tensors under `root` that depend on no argument and no symbolic size.
/// They cost a call nothing, if they are in memory. Without a weight nothing is
/// computed at compile time, and the set is empty.
llvm::DenseSet<Value> findConstants(Operation *root);

/// Whether a symbolic size occurs in the op's attributes or result types, or in
/// those of an op inside it.
bool namesSymbols(Operation *op);

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_WEIGHTS_H
