//===- Review.h - Whether the files suit the program ------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTS_REVIEW_H
#define THUNDERC_DRIVER_WEIGHTS_REVIEW_H

#include "thunderc/Driver/Driver.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Signature.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

namespace thunderc {

/// An entry's parameters and the files' tensors for them, before binding.
struct EntryWeights {
  /// With the strides that the entry declares.
  prims::TensorType typeOf(const Tree &parameter) const {
    Value argument = mlir::func::FuncOp(function).getArgument(parameter.slot);
    return prims::typeOf(argument).withStrides(prims::stridesOf(argument));
  }

  mlir::func::FuncOp function;
  Signature signature;
  ArrayRef<WeightFile> files;
  /// How many parameters the earlier entries have.
  size_t firstPlace;
  /// These point into the signature.
  SmallVector<const Tree *> parameters = {};
  WeightMatches matches = {};
  /// The slots of the model's own tensors that some entry writes to.
  llvm::DenseSet<unsigned> state = {};
};

/// Reports tensors that are missing, left over, or do not fit. `given` are the
/// files of --weights.
void reviewWeights(const std::deque<EntryWeights> &entries,
                   ArrayRef<WeightFile> given, bool ownsState,
                   const Diagnose &report);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_REVIEW_H
