//===- Batch.cpp - Doing to all rows what was written for one -------------===//

#include "Values/Batch.h"

#include "Values/Imitations.h"
#include "Values/Sizes/Sizes.h"

#include "thunderc/Prims/Attention.h"

namespace thunderc::importer {
using namespace prims;

static Ints shifted(ArrayRef<int64_t> dims) {
  return llvm::map_to_vector<4>(dims, [](int64_t dim) { return dim + 1; });
}

static Exprs prepended(const Expr &first, ArrayRef<Expr> rest) {
  Exprs all{first};
  llvm::append_range(all, rest);
  return all;
}

Tensor Batch::anyRow(const Tensor &stack) {
  require(demandEqual(stack.size(0), size),
          "expected a batch of {0}, but got {1}", size, stack.size(0));
  ArrayRef<Expr> shape = stack.shape().drop_front();
  Value twin = withSizes(stack, prepended(size, shape));
  Value row = builder().reindex(twin, shape, prepended(0, viewAxes(shape)));
  twins[row] = twin;
  if (!firstRow)
    firstRow = row.getDefiningOp();
  return row;
}

Tensor Batch::stackOf(const Tensor &row) {
  catchUp();
  return lifted(row);
}

Tensor Batch::lifted(Value row) {
  if (Value twin = twins.lookup(row))
    return twin;
  return Tensor(row).expand(prepended(size, sizesOf(row)));
}

SmallVector<Value> Batch::liftedIndices(ValueRange indices,
                                        ArrayRef<Expr> shape,
                                        bool withPosition) {
  SmallVector<Value> all;
  if (withPosition)
    all.push_back(positions(prepended(size, shape), 0));
  for (Value index : indices)
    all.push_back(lifted(index));
  return all;
}

Value Batch::twinOf(IndexingOp op) {
  Tensor input = lifted(op->getOperand(0));
  Exprs shape = prepended(size, sizesOf(op->getResult(0)));
  if (isa<ReshapeOp>(op))
    return input.reshape(shape);
  Exprs axes = viewAxes(shape);
  return builder().reindex(
      input, shape,
      prepended(axes.front(), op.getSourceIndex(ArrayRef(axes).drop_front())));
}

Value Batch::twinOf(LayoutOp op) {
  Tensor input = lifted(op.getInput());
  if (op.getRule() == LayoutRule::Preserve)
    return layoutLike(input, lifted(op.getModels().front()),
                      MemoryFormat::Preserve, op.getOrSame());
  if (op.getRule() != LayoutRule::Elementwise)
    return layoutLike(input, input, MemoryFormat::Contiguous, op.getOrSame());
  Tensors models;
  for (Value model : op.getModels()) {
    Value twin = twins.lookup(model);
    Tensor &aligned = models.emplace_back(twin ? twin : model);
    while (twin && aligned.rank() < input.rank())
      aligned = aligned.unsqueeze(1);
  }
  return elementwiseLayout(input, models);
}

Value Batch::twinOf(PadOp op) {
  auto pad = [&](Value input, Value value) -> Tensor {
    return builder().pad(input, value, prepended(0, op.getLow()),
                         prepended(0, op.getHigh()),
                         prepended(0, op.getInterior()));
  };
  Tensor input = lifted(op.getInput());
  if (!twins.contains(op.getValue()))
    return pad(input, op.getValue());
  Tensor inside = pad(full(input.shape(), true, DType::Bool), Tensor(false));
  return where(inside, pad(input, full({}, 0, input.dtype())),
               builder().broadcastInDim(lifted(op.getValue()), inside.shape(),
                                        int64_t{0}));
}

/// For a prim that takes any rank, and names at most the dimensions it works
/// on.
SmallVector<Value> Batch::shiftedClone(Operation *op) {
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    operands.push_back(lifted(operand));
  Operation *twin = builder().insert(op->clone());
  twin->setOperands(operands);
  if (auto dim = op->getAttrOfType<mlir::IntegerAttr>("dim"))
    twin->setAttr("dim", builder().getI64IntegerAttr(dim.getInt() + 1));
  if (auto dims = op->getAttrOfType<mlir::DenseI64ArrayAttr>("dims"))
    twin->setAttr("dims", builder().getDenseI64ArrayAttr(shifted(dims)));
  for (Value result : twin->getResults())
    result.setType(full(prepended(size, sizesOf(result)), 0, dtypeOf(result))
                       .value()
                       .getType());
  return twin->getResults();
}

SmallVector<Value> Batch::twinsOf(Operation *op) {
  if (isa<ElementwiseOp, ConvertOp, BitcastOp, CloneOp, FlipOp, CatOp, ReduceOp,
          DotOp, VarMeanOp, ScanOp, ArgsortOp, AttentionOp>(op))
    return shiftedClone(op);
  if (auto indexing = dyn_cast<IndexingOp>(op))
    return {twinOf(indexing)};
  if (auto layout = dyn_cast<LayoutOp>(op))
    return {twinOf(layout)};
  if (auto pad = dyn_cast<PadOp>(op))
    return {twinOf(pad)};
  if (auto gather = dyn_cast<GatherOp>(op)) {
    Value twin = twins.lookup(gather.getInput());
    return {builder().gather(
        twin ? twin : gather.getInput(), prepended(size, sizesOf(gather)),
        liftedIndices(gather.getIndices(), sizesOf(gather), bool(twin)))};
  }
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return {builder().scatter(
        lifted(scatter.getBase()), lifted(scatter.getUpdates()),
        liftedIndices(scatter.getIndices(), sizesOf(scatter.getUpdates()),
                      /*withPosition=*/true),
        scatter.getCombiner())};
  if (auto check = dyn_cast<CheckOp>(op)) {
    builder().check(lifted(check.getHolds()), check.getKind(),
                    check.getMessage(), lifted(check.getCulprit()));
    return {};
  }
  auto copy = dyn_cast<CopyOp>(op);
  require(copy,
          "batching a loop, a branch, or a use of strides is not supported; "
          "call run_decompositions() on the exported program");
  require(twins.contains(copy.getTarget()),
          "cannot write a batch to a tensor that is not batched");
  builder().copy(lifted(copy.getSource()), lifted(copy.getTarget()), {},
                 copy.getFills());
  return {};
}

void Batch::catchUp() {
  if (!firstRow)
    return;
  mlir::OpBuilder::InsertionGuard guard(builder());
  auto isBatched = [&](Value value) { return twins.contains(value); };
  for (Operation &op : llvm::make_early_inc_range(llvm::make_range(
           firstRow->getIterator(), firstRow->getBlock()->end()))) {
    bool needsTwin = false;
    op.walk([&](Operation *inner) {
      needsTwin |= llvm::any_of(inner->getOperands(), isBatched);
    });
    if (!needsTwin || llvm::any_of(op.getResults(), isBatched))
      continue;
    // In its place, so that it sees the same writes.
    builder().setInsertionPoint(&op);
    SmallVector<Value> made = twinsOf(&op);
    for (auto [result, twin] : llvm::zip_equal(op.getResults(), made)) {
      twins[result] = twin;
      inheritImitation(result, twin);
    }
    if (made.empty())
      op.erase();
  }
}

} // namespace thunderc::importer
