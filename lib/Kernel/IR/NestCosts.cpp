//===- NestCosts.cpp - What a nest computes and moves ---------------------===//

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Kernel/DotInstructions.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using namespace thunderc::kernel;

static Expr positionsOf(const Analysis &nest, AxisSet axes) {
  // The pieces along axis 0 share out the axis that is cut.
  if (nest.isCut && contains(axes, static_cast<int64_t>(*nest.op().getCut())))
    axes &= ~only(0);
  return nest.sizeOf(axes);
}

StringRef NestOp::getKind() {
  return getScheduleAttr() ? getScheduleAttr().getKind() : "nest";
}

ArrayRef<Expr> NestOp::getWorkSizes() { return getExtents(); }

Counts<Operation *> NestOp::countFlops() {
  Analysis nest(*this);
  Counts<Operation *> flops;
  for (Operation &op : *getBody()) {
    auto elementwise = dyn_cast<prims::ElementwiseOp>(op);
    auto reduce = dyn_cast<ReduceOp>(op);
    auto store = dyn_cast<StoreOp>(op);
    bool computes =
        reduce || (store && store.getCombiner()) ||
        (elementwise && elementwise.getFunction() != Function::Where);
    if (reduce && reduce.getWords())
      flops.emplace_back(
          &op, positionsOf(nest, nest.allAxes()) * 2 *
                   DotInstruction::find(*reduce.getWords())->termsPerLane);
    else if (computes &&
             is(prims::dtypeOf(store ? op.getOperand(0) : op.getResult(0)),
                Floats))
      flops.emplace_back(
          &op, positionsOf(nest, reduce ? nest.allAxes() : nest.axesOf(&op)) *
                   (reduce && reduce.getFactor() ? 2 : 1));
  }
  return flops;
}

std::optional<Counts<Value>> NestOp::countElements(bool isWritten) {
  Analysis nest(*this);
  Counts<Value> counts;
  for (const Access &access : nest.accesses)
    if (access.isStore == isWritten)
      counts.emplace_back(access.buffer,
                          positionsOf(nest, nest.axesOf(access.op)));
  return counts;
}

std::optional<double> NestOp::countFoldingWork() {
  double work = 0;
  for (Operation &op : *getBody())
    work += static_cast<double>(costOf(&op));
  for (const Expr &extent : getExtents())
    work *= static_cast<double>(extent.hint());
  return work;
}
