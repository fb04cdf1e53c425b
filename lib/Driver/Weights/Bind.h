//===- Bind.h - Parameters become constants ---------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTS_BIND_H
#define THUNDERC_DRIVER_WEIGHTS_BIND_H

#include "thunderc/Driver/Diagnostic.h"
#include "thunderc/Driver/WeightFiles.h"
#include "thunderc/Prims/Signature.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// The parameters that a file may have a tensor for, in their order.
SmallVector<WeightName> weightNamesOf(const Signature &signature);

/// Replaces each parameter of a freshly imported module that has a tensor in
/// the files by a `prims.weight`, and takes it out of the signature.
mlir::LogicalResult bindWeights(mlir::ModuleOp module,
                                llvm::ArrayRef<WeightFile> files,
                                const Diagnose &diagnose);

bool hasWeights(mlir::ModuleOp module);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_BIND_H
