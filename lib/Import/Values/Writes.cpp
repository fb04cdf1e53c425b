//===- Writes.cpp - Writing to tensors ------------------------------------===//

#include "Values/Boundary.h"
#include "thunderc/Prims/Ops.h"

namespace thunderc::importer {

/// Strides are not known yet, so this errs towards "yes".
static bool mayBeView(mlir::Operation *op) {
  if (auto layout = llvm::dyn_cast<prims::LayoutOp>(op))
    return layout.getOrSame();
  if (auto elementwise = llvm::dyn_cast<prims::ElementwiseOp>(op))
    return llvm::is_contained({Function::Real, Function::Imag},
                              elementwise.getFunction());
  return llvm::isa<prims::IndexingOp, prims::AsStridedOp, prims::BitcastOp>(op);
}

mlir::Value ownerOf(mlir::Value tensor) {
  while (tensor.getDefiningOp() && mayBeView(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

Tensor write(const Tensor &target, const Tensor &source,
             ArrayRef<Tensor> reads) {
  requireWritable(target);
  builder().copy(source.to(target.dtype()).expand(target.shape()), target,
                 valuesOf(reads), /*fills=*/source.isNumber());
  return target;
}

} // namespace thunderc::importer
