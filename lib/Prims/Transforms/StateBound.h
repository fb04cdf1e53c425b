//===- StateBound.h - A bound on the magnitudes in caches -------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_TRANSFORMS_STATEBOUND_H
#define THUNDERC_PRIMS_TRANSFORMS_STATEBOUND_H

#include "thunderc/Prims/Builder.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/SetVector.h"

namespace thunderc::prims {

/// The largest magnitude, as a 0-d f32. It is NaN if any element is.
Value largestMagnitude(Builder &b, Value tensor);

/// Adds one number to a library's state, which no magnitude in some tensors of
/// that state exceeds. A write to a few elements updates it from those alone.
class StateBound {
public:
  /// The key of the state that a tensor is a view of, after any number of
  /// writes to parts of it. Empty for any other tensor.
  StringRef keyOf(Value tensor);
  void watch(StringRef key) { watched.insert(key); }
  /// Has every entry keep the bound, and adds the measurer.
  void install(mlir::ModuleOp module);
  /// After that, a bound on the magnitudes in a tensor. It is computed where
  /// the tensor is.
  Value of(Value tensor);

private:
  void keep(mlir::Operation *entry);
  void initialize(mlir::Operation *initializer);

  llvm::SetVector<StringRef> watched;
  llvm::DenseMap<Value, StringRef> keys;
  llvm::DenseMap<Value, Value> bounds;
};

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_TRANSFORMS_STATEBOUND_H
