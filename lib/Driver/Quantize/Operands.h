//===- Operands.h - Constants that products and lookups read ----*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_OPERANDS_H
#define THUNDERC_DRIVER_QUANTIZE_OPERANDS_H

#include "thunderc/Driver/WeightFiles.h"
#include "thunderc/Prims/Source.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// Visits each large constant of floats that a call multiplies by or looks up
/// in. `visit` gets the operand, and what it reads behind its views and casts.
void forEachConstantOperand(
    mlir::ModuleOp module,
    function_ref<void(mlir::OpOperand &, prims::Source)> visit);

/// Marks the products by weights that came quantised, so that they may round
/// their other operand. Returns whether there are any.
bool markQuantizedProducts(mlir::ModuleOp module);

/// Runs the ops that compute such an operand from float weights, and makes the
/// result a weight of its own, which can then be rounded.
llvm::Error precomputeOperands(mlir::ModuleOp module, WeightMatches &weights);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_OPERANDS_H
