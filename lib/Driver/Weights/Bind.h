//===- Bind.h - Parameters become constants ---------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTS_BIND_H
#define THUNDERC_DRIVER_WEIGHTS_BIND_H

#include "thunderc/Driver/WeightFiles.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// Replaces each parameter of a freshly imported module that has a tensor in
/// the files by a `prims.weight`, and takes it out of the signature.
mlir::LogicalResult bindWeights(mlir::ModuleOp module,
                                llvm::ArrayRef<WeightFile> files);

bool hasWeights(mlir::ModuleOp module);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_BIND_H
