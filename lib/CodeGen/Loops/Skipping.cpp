//===- Skipping.cpp - Leaving out a side of `where` that no lane takes ----===//

#include "Loops/Body.h"

#include "thunderc/Prims/Ops.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

/// Testing the lanes takes a few instructions, and a wrong guess some twenty.
static constexpr int64_t minSkippedCost = 30;

/// The ops that nothing needs but this operand, and that change wherever its
/// user does. Users come before their operands.
static llvm::SmallSetVector<Operation *, 16>
findOwnOps(const Analysis &nest, mlir::OpOperand &operand) {
  Operation *where = operand.getOwner();
  llvm::SmallSetVector<Operation *, 16> own;
  auto isOwn = [&](mlir::OpOperand &use) {
    return &use == &operand || own.contains(use.getOwner());
  };
  for (Operation *op = where; (op = op->getPrevNode());)
    if (op->getNumResults() == 1 && !isa<ReduceOp>(op) &&
        nest.axesOf(op) == nest.axesOf(where) &&
        llvm::all_of(op->getUses(), isOwn))
      own.insert(op);
  return own;
}

Value Body::emitSkipping(Operation *where, const Point &point) {
  if (!elements.instructions.features.fastBranches)
    return nullptr;
  llvm::SmallSetVector<Operation *, 16> own;
  unsigned side = 0;
  int64_t highest = minSkippedCost - 1;
  for (unsigned each : {1, 2}) {
    auto ops = findOwnOps(nest, where->getOpOperand(each));
    ops.remove_if([&](Operation *op) {
      return emitted.contains(keyOf(op->getResult(0), point));
    });
    if (int64_t cost = llvm::sum_of(llvm::map_range(ops, costOf));
        cost > highest)
      std::tie(own, side, highest) = std::tuple(ops, each, cost);
  }
  if (side == 0 || !own.contains(where->getOperand(side).getDefiningOp()) ||
      nest.axesOf(where) != nest.allAxes())
    return nullptr;

  // What others need too is computed outside the branch.
  for (Operation *op : llvm::reverse(own))
    for (Value operand : op->getOperands())
      if (!isa<BufferType>(operand.getType()) &&
          !own.contains(operand.getDefiningOp()))
        valueAt(operand, point);
  auto lanesAt = [&](unsigned operand) {
    return elements.wrap(broadcast(
        b, valueAt(where->getOperand(operand), point), point.vector().lanes));
  };
  Lanes holds = lanesAt(0), other = lanesAt(3 - side);
  Lanes takesSide = side == 1 ? holds : holds ^ 1;
  Value result = unlessAny(takesSide, other, [&] {
    llvm::SaveAndRestore within(branch, b.getBlock());
    return select(takesSide, lanesAt(side), other);
  });
  for (Operation *op : own)
    emitted.erase(keyOf(op->getResult(0), point));
  return result;
}
