//===- Bind.h - Parameters become constants ---------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTS_BIND_H
#define THUNDERC_DRIVER_WEIGHTS_BIND_H

#include "thunderc/Driver/Driver.h"
#include "thunderc/Prims/Signature.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// A tensor of the user's that the program reads.
struct BoundWeight {
  std::string label;
  StringRef bytes;
  /// Whether it is read from an equal one.
  bool isMerged;
};

/// The parameters that a file may have a tensor for, in their order.
SmallVector<WeightName> weightNamesOf(const Signature &signature);

/// The given files, and the input's own tensors if that is an archive.
llvm::Expected<std::vector<WeightFile>>
weightFilesOf(const llvm::SourceMgr &sources, ArrayRef<WeightFile> given,
              const ImportOptions &options);

/// Replaces each parameter of freshly imported entries that has a tensor in its
/// entry's `files` by a `prims.weight`, and takes it out of the signature. With
/// `ownsState`, the buffers that any entry writes to become state. `found`
/// receives the tensors.
mlir::LogicalResult bindWeights(mlir::ModuleOp module,
                                ArrayRef<std::vector<WeightFile>> files,
                                bool ownsState, const Options &options,
                                WeightMatches &found,
                                std::vector<BoundWeight> &bound);

bool hasWeights(mlir::ModuleOp module);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_BIND_H
