//===- Lowering.h - From a function of prims to one of steps ----*- C++ -*-===//

#ifndef THUNDERC_KERNEL_LOWERING_LOWERING_H
#define THUNDERC_KERNEL_LOWERING_LOWERING_H

#include "Lowering/Inliner.h"
#include "Scheduling/Scheduler.h"

#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "thunderc/Prims/Words.h"

namespace thunderc::kernel {

class Lowering {
public:
  Lowering(mlir::func::FuncOp source, bool eager);

private:
  /// The axes of a nest over `sizes`, which leaves out those of size 1.
  struct Domain {
    explicit Domain(ArrayRef<Expr> sizes);
    AxisSet axesOf(ArrayRef<int64_t> dims) const;

    Exprs extents, index;
  };

  Inliner begin(Value tensor, const Domain &domain) const {
    return {end, tensor.getLoc(), domain.extents, storages};
  }
  Storage temporary(Value tensor, ArrayRef<Expr> strides);
  /// The result buffer that is set aside for the tensor, or a temporary.
  Storage destination(Value tensor, ArrayRef<Expr> strides);
  /// Stores the element at `index` of a root, and ends its nest.
  void finish(Value tensor, Inliner &nest, Value element, ArrayRef<Expr> index,
              bool followLoads = true);
  void copy(Value tensor, const Storage &to, const Expr &offset = 0);
  Value contiguousBuffer(Value tensor);

  void lowerBlock(mlir::Block &block);
  void lowerRoot(Operation *op);
  void lowerReduction(Operation *op, Combiner combiner, ArrayRef<int64_t> dims);
  void lowerPack(prims::PackOp op);
  void lowerWordDot(prims::WordDotOp op);
  void lowerScatter(prims::ScatterOp op);
  void lowerCat(prims::CatOp op);
  void lowerArgsort(prims::ArgsortOp op);
  void lowerCustom(prims::CustomOp op);
  void lowerCommits(ArrayRef<prims::CommitOp> commits);

  // In Winners.cpp.
  /// For each update along the `serial` axis, the last one that has the same
  /// target. If all write that one's value, their order does not matter. Null
  /// where taking them in order is as good.
  Value findWinners(prims::ScatterOp op, const Domain &domain, AxisSet serial);

  // In LowerControl.cpp.
  void lowerWhile(prims::WhileOp op);
  void lowerIf(prims::IfOp op);
  /// Gives some buffers new values, all at once. `user` is the op that asks.
  void assign(ValueRange values, ArrayRef<Storage> targets, Operation *user);

  // In Overwriting.cpp.
  /// Whether the op that defines `result` may put it in the memory of `base`.
  /// It reads that through `use`, or if there is none, anywhere in its regions.
  /// Small values that still need the old elements are stored first.
  bool reclaim(Value base, Value result, mlir::OpOperand *use);

  bool isAliased;
  TargetTraits traits;
  llvm::DenseSet<Value> roots;
  /// The terminator of the block that is being written, before which every step
  /// goes.
  Operation *end = nullptr;
  Storages storages, reserved;
  /// By their indices, which the layers of a cache share.
  llvm::DenseMap<std::pair<Value, mlir::Block *>, Value> winners;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_LOWERING_LOWERING_H
