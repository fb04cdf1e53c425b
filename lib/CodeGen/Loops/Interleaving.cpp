//===- Interleaving.cpp - Independent polynomials, side by side -----------===//
//
// A nest with many results, as Winograd's output has, takes one register of
// each at a time. Their polynomials would run one after another, each waiting
// on its own latency. As one wide vector, their instructions alternate.
//
//===----------------------------------------------------------------------===//

#include "Loops/Body.h"

#include "thunderc/Kernel/Targets.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
using prims::ElementwiseOp;

llvm::DenseMap<Operation *, unsigned>
codegen::findDepths(const Analysis &nest) {
  llvm::DenseMap<Operation *, unsigned> all, polynomials;
  if (!nest.reductions.empty() || nest.isOrdered())
    return polynomials;
  // A side of a `where` may be skipped.
  llvm::DenseSet<Operation *> optional;
  for (Operation &op : llvm::reverse(*nest.body)) {
    auto call = dyn_cast<ElementwiseOp>(op);
    bool chooses = call && call.getFunction() == Function::Where;
    for (mlir::OpOperand &operand : op.getOpOperands())
      if (optional.contains(&op) ||
          (chooses && operand.getOperandNumber() != 0))
        optional.insert(operand.get().getDefiningOp());
  }
  for (Operation &op : *nest.body) {
    unsigned depth = 0;
    for (Value operand : op.getOperands())
      depth = std::max(depth, all.lookup(operand.getDefiningOp()));
    all[&op] = depth + isPolynomial(&op);
    if (isPolynomial(&op) && !optional.contains(&op) &&
        nest.axesOf(&op) == nest.allAxes())
      polynomials[&op] = depth;
  }
  return polynomials;
}

bool Body::emitTogether(Operation *op, const Point &point) {
  if (!elements.instructions.features.fastBranches || branch ||
      !isInnermost(point))
    return false;
  CpuAttr cpu = cpuOf(nest.op());
  int64_t lanes = point.vector().lanes, inRegister = cpu.getVectorBytes() / 4;
  if (lanes < inRegister)
    return false;
  auto call = cast<ElementwiseOp>(op);
  SmallVector<Operation *> group{op};
  for (ElementwiseOp other : nest.body->getOps<ElementwiseOp>())
    if (other != call && depths.contains(other) &&
        depths.at(other) == depths.at(op) &&
        other.getFunction() == call.getFunction() &&
        other.getType() == call.getType() &&
        hints.lookup(other) == hints.lookup(op) &&
        !emitted.contains(keyOf(other, point)))
      group.push_back(other);
  group.truncate(llvm::bit_floor(
      std::min<size_t>(group.size(), cpu.getChains() * inRegister / lanes)));
  if (group.size() < 2)
    return false;

  auto operands = llvm::map_to_vector(group, [&](Operation *each) {
    return broadcast(b, valueAt(each->getOperand(0), point), lanes);
  });
  b.setLoc(op->getLoc());
  Value wide = elements.apply(call.getFunction(), prims::dtypeOf(call),
                              concatenate(b, operands), hints.lookup(op));
  for (auto [k, each] : llvm::enumerate(group))
    define(each->getResult(0), point,
           someLanes(b, wide, static_cast<int64_t>(k) * lanes, lanes));
  return true;
}
