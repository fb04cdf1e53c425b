//===- Bind.h - Parameters become constants ---------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTS_BIND_H
#define THUNDERC_DRIVER_WEIGHTS_BIND_H

#include "thunderc/Driver/Driver.h"
#include "thunderc/Prims/Signature.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// A parameter that has become a weight, or the saved value of state.
struct BoundWeight {
  /// Its number among the `weightNamesOf` all entries, in their order.
  size_t place;
  /// The name of its `prims.weight`, which equal tensors may share. Empty for
  /// state that starts from zeros, which is not stored.
  std::string label;
  StringRef bytes;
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
/// receives the tensors by name, and `bound` the parameters that are used.
mlir::LogicalResult bindWeights(mlir::ModuleOp module,
                                ArrayRef<std::vector<WeightFile>> files,
                                bool ownsState, const Options &options,
                                WeightMatches &found,
                                std::vector<BoundWeight> &bound);

bool hasWeights(mlir::ModuleOp module);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_BIND_H
