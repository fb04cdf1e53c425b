//===- State.h - Buffers that belong to the library -------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTS_STATE_H
#define THUNDERC_DRIVER_WEIGHTS_STATE_H

#include "thunderc/Driver/WeightFiles.h"
#include "thunderc/Prims/Types.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// One tensor of the state, as an entry declares it.
struct StateTensor {
  StringRef entry;
  /// As in BoundWeight.
  size_t place;
  WeightName name;
  /// With strides.
  prims::TensorType type;
  /// Null if no file has it.
  const StoredTensor *saved;
};

/// Checks that the entries agree on each key, and leaves one tensor for each.
llvm::Error mergeState(std::vector<StateTensor> &state);

/// Adds the entry with no name, whose results are the saved values. `load`
/// gives a weight for a tensor that is not all zeros.
void addInitializer(
    mlir::ModuleOp module, ArrayRef<StateTensor> state,
    function_ref<Value(mlir::OpBuilder &, const StateTensor &)> load);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_STATE_H
