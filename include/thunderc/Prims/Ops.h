//===- Ops.h - The operations of the prims dialect --------------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_OPS_H
#define THUNDERC_PRIMS_OPS_H

#include "thunderc/Prims/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace thunderc::prims {
mlir::LogicalResult verifyInferredType(Operation *op);
} // namespace thunderc::prims

#include "thunderc/Prims/Interfaces.h.inc"

#define GET_OP_CLASSES
#include "thunderc/Prims/Ops.h.inc"

#endif // THUNDERC_PRIMS_OPS_H
