//===- Writes.cpp - Writing to tensors ------------------------------------===//

#include "Values/Boundary.h"
#include "Values/Sizes/Scope.h"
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

Tensor imitatedView(const Tensor &copy, const Tensor &base) {
  frozenTensors().insert_range(std::array{ownerOf(copy), ownerOf(base)});
  imitatedTensors().insert(ownerOf(copy));
  return copy;
}

/// What eager makes a view, and imitatedView does not.
static constexpr char imitations[] =
    "viewed as conjugated, negated, with another size of element, or from a "
    "start that is a tensor";

void requireEagersLayout(const Tensor &x) {
  if (!imitatedTensors().contains(ownerOf(x)))
    return;
  SizeScope::current().makeWindowsViews();
  refuse("using the layout of memory that is {0}, is not supported",
         imitations);
}

void requireWritable(const Tensor &target) {
  require(!target.isNumber(), "cannot write to {0}", target.describe());
  if (frozenTensors().empty() || !frozenTensors().contains(ownerOf(target)))
    return;
  SizeScope::current().makeWindowsViews();
  refuse("writing to memory that is also {0}, is not supported", imitations);
}

Tensor write(const Tensor &target, const Tensor &source,
             ArrayRef<Tensor> reads) {
  requireWritable(target);
  builder().copy(source.to(target.dtype()).expand(target.shape()), target,
                 valuesOf(reads), /*fills=*/source.isNumber());
  return target;
}

} // namespace thunderc::importer
