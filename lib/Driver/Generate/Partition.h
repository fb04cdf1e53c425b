//===- Partition.h - Kernels in modules of their own ------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_GENERATE_PARTITION_H
#define THUNDERC_DRIVER_GENERATE_PARTITION_H

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// Moves kernels out of a module of loops, into parts that can be compiled at
/// the same time and then linked. The parts follow from the module alone, not
/// from the number of cores. A small module gives none.
std::vector<mlir::OwningOpRef<mlir::ModuleOp>>
splitOffKernels(mlir::ModuleOp module);

/// Whether the function that starts the kernels is so long that optimising it,
/// which takes quadratic time, is not worth it. Then no kernel stays with it.
bool hasLongProgram(mlir::ModuleOp module);

/// In a module of loops, any function that is not an entry or its variant.
bool isKernel(mlir::Operation *op);
size_t countOps(mlir::Operation *root);

} // namespace thunderc

#endif // THUNDERC_DRIVER_GENERATE_PARTITION_H
