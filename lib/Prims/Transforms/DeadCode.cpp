//===- DeadCode.cpp - Removing what nothing depends on --------------------===//

#include "Transforms/DeadCode.h"

#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using namespace thunderc::prims;

namespace {
class Liveness {
public:
  explicit Liveness(mlir::Block &body);
  void sweep(mlir::Block &block);

private:
  void keep(Operation *op);

  llvm::SetVector<Value> values;
  llvm::DenseSet<Operation *> ops;
};
} // namespace

void Liveness::keep(Operation *op) {
  if (!ops.insert(op).second)
    return;
  if (isControl(op->getParentOp()))
    keep(op->getParentOp());
  if (!isControl(op))
    return values.insert_range(op->getOperands());
  values.insert(op->getOperands().back());
  if (auto loop = dyn_cast<WhileOp>(op))
    values.insert(yieldOf(loop.getRegion())->getOperands().back());
}

Liveness::Liveness(mlir::Block &body) {
  body.walk([&](Operation *op) {
    if (isa<CustomOp>(op) ||
        (op->getNumResults() == 0 && !isControl(op) && !isa<YieldOp>(op)))
      keep(op);
  });
  // The list grows on the way.
  for (size_t next = 0; next < values.size();) {
    Value value = values[next++];
    if (auto result = dyn_cast<mlir::OpResult>(value)) {
      keep(result.getOwner());
      if (isControl(result.getOwner()))
        values.insert_range(
            sourcesOf(result.getOwner(), result.getResultNumber()));
    } else if (!isArgument(value)) {
      values.insert(value.getParentBlock()->getParentOp()->getResult(
          cast<mlir::BlockArgument>(value).getArgNumber()));
    }
  }
}

void Liveness::sweep(mlir::Block &block) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(block)))) {
    if (!ops.contains(&op)) {
      op.erase();
    } else if (isControl(&op)) {
      llvm::BitVector dead;
      for (Value result : op.getResults())
        dead.push_back(!values.contains(result));
      for (mlir::Region &region : op.getRegions()) {
        llvm::BitVector unused = dead;
        unused.resize(yieldOf(region)->getNumOperands());
        yieldOf(region)->eraseOperands(unused);
        sweep(region.front());
      }
      dropResults(&op, dead);
    }
  }
}

void prims::eraseDeadCode(mlir::Block &body) { Liveness(body).sweep(body); }
