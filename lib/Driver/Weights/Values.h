//===- Values.h - What a weight's values allow ------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTS_VALUES_H
#define THUNDERC_DRIVER_WEIGHTS_VALUES_H

#include "thunderc/Driver/WeightFiles.h"
#include "thunderc/Prims/Weights.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// The values of a tensor of f32, f16 or bf16.
std::unique_ptr<float[]> widen(const StoredTensor &tensor);

const StoredTensor &tensorOf(prims::WeightOp weight,
                             const WeightMatches &weights);

/// For weights that will not be replaced. It records the range of each one of
/// integers. A large f32 matrix that is only multiplied by or gathered from is
/// stored in the first of `halves` that holds each of its values exactly.
void noteValues(mlir::ModuleOp module, const WeightMatches &weights,
                llvm::ArrayRef<DType> halves);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_VALUES_H
