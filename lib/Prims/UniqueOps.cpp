//===- UniqueOps.cpp - Keeping a block free of repeats --------------------===//

#include "thunderc/Prims/UniqueOps.h"

#include "mlir/IR/Operation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace thunderc;
using mlir::Operation;
using mlir::OperationEquivalence;

unsigned UniqueOps::Equivalence::getHashValue(Operation *op) {
  return OperationEquivalence::computeHash(
      op, OperationEquivalence::directHashValue,
      OperationEquivalence::ignoreHashValue,
      OperationEquivalence::IgnoreLocations);
}

bool UniqueOps::Equivalence::isEqual(Operation *a, Operation *b) {
  auto isMarker = [](Operation *op) {
    return op == getEmptyKey() || op == getTombstoneKey();
  };
  return a == b || (!isMarker(a) && !isMarker(b) &&
                    OperationEquivalence::isEquivalentTo(
                        a, b, OperationEquivalence::IgnoreLocations));
}

Operation *UniqueOps::insert(Operation *op) {
  Operation *first = *ops.insert(op).first;
  if (first != op) {
    op->replaceAllUsesWith(first);
    op->erase();
  }
  return first;
}

void thunderc::eraseDeadOps(mlir::Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (op.getNumResults() != 0 && op.getNumRegions() == 0 &&
        mlir::isOpTriviallyDead(&op))
      op.erase();
}
