//===- UniqueOps.h - Keeping a block free of repeats ------------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_UNIQUEOPS_H
#define THUNDERC_PRIMS_UNIQUEOPS_H

#include "mlir/IR/Block.h"
#include "mlir/IR/OperationSupport.h"
#include "llvm/ADT/DenseSet.h"

namespace thunderc {

/// Eliminates common subexpressions while a block is written from the top.
class UniqueOps {
public:
  /// If an equal op came before, replaces `op` by it. Returns the one that is
  /// left.
  mlir::Operation *insert(mlir::Operation *op);
  /// For an op that is out of reach of those to come.
  void forget(mlir::Operation *op) { ops.erase(op); }

private:
  struct Equivalence : llvm::DenseMapInfo<mlir::Operation *> {
    static unsigned getHashValue(mlir::Operation *op);
    static bool isEqual(mlir::Operation *a, mlir::Operation *b);
  };
  llvm::DenseSet<mlir::Operation *, Equivalence> ops;
};

/// Erases the ops whose results are all unused. An op with no result is there
/// for its effect.
void eraseDeadOps(mlir::Block &block);

} // namespace thunderc

#endif // THUNDERC_PRIMS_UNIQUEOPS_H
