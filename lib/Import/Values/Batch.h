//===- Batch.h - Doing to all rows what was written for one -----*- C++ -*-===//
//
//   Batch batch(xs.size(0));
//   Tensor ys = batch.stackOf(f(batch.anyRow(xs)));
//
// Each prim that f made from the row gets a twin with one more dimension in
// front. So an operation needs no batching rule of its own.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_VALUES_BATCH_H
#define THUNDERC_IMPORT_VALUES_BATCH_H

#include "Values/Tensor.h"

#include "thunderc/Prims/Ops.h"

namespace thunderc::importer {

class Batch {
public:
  explicit Batch(Expr size) : size(std::move(size)) {}

  /// Stands for each row of `stack` in turn.
  Tensor anyRow(const Tensor &stack);
  /// The values that `row` takes, along a new first dimension.
  Tensor stackOf(const Tensor &row);
  /// Makes the twins that are missing. Writes and checks need that too.
  void catchUp();

private:
  /// Its twin, or itself repeated.
  Tensor lifted(Value row);
  SmallVector<Value> liftedIndices(ValueRange indices, ArrayRef<Expr> shape,
                                   bool withPosition);
  Value twinOf(prims::IndexingOp op);
  Value twinOf(prims::LayoutOp op);
  Value twinOf(prims::PadOp op);
  SmallVector<Value> shiftedClone(Operation *op);
  SmallVector<Value> twinsOf(Operation *op);

  Expr size;
  Operation *firstRow = nullptr;
  llvm::DenseMap<Value, Value> twins;
};

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_VALUES_BATCH_H
