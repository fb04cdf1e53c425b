//===- PlanMemory.cpp - One workspace for all intermediates ---------------===//

#include "thunderc/Kernel/Machine.h"
#include "thunderc/Kernel/Ops.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Prims/Signature.h"

#include <list>

namespace thunderc::kernel {
#define GEN_PASS_DEF_PLANMEMORY
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

namespace {
/// First fit, lowest address first: that reuses what was last in cache.
class Workspace {
public:
  Expr take(Value buffer) {
    Expr bytes =
        ceilDiv(bufferType(buffer).getBytes(), Machine::cacheLineBytes) *
        Machine::cacheLineBytes;
    Expr start = 0;
    auto next = live.begin();
    for (; next != live.end() && !provablyLessEqual(start + bytes, next->start);
         ++next)
      start = next->end;
    places[buffer] = live.insert(next, {start, start + bytes});
    size = max(size, start + bytes);
    return start;
  }
  void release(Value buffer) { live.erase(places.at(buffer)); }

  Expr size;

private:
  struct Place {
    Expr start, end;
  };
  std::list<Place> live;
  llvm::DenseMap<Value, std::list<Place>::iterator> places;
};
} // namespace

static SmallVector<AllocOp> allocationsOf(Operation *step) {
  Effects effects(step);
  effects.writes.insert_range(effects.reads);
  SmallVector<AllocOp> allocations;
  for (Value buffer : effects.writes)
    if (auto allocation = buffer.getDefiningOp<AllocOp>())
      allocations.push_back(allocation);
  return allocations;
}

/// Returns the bytes that the function needs.
static Expr plan(mlir::func::FuncOp function) {
  llvm::DenseMap<Operation *, Operation *> lastUse;
  for (Operation &step : function.getOps()) {
    if (auto allocation = dyn_cast<AllocOp>(step))
      allocation.removeOffsetAttr();
    for (AllocOp allocation : allocationsOf(&step))
      lastUse[allocation] = &step;
  }
  Workspace workspace;
  for (Operation &step : function.getOps()) {
    SmallVector<AllocOp> allocations = allocationsOf(&step);
    for (AllocOp allocation : allocations)
      if (!allocation.getOffset())
        allocation.setOffsetAttr(prims::ExprsAttr::get(
            step.getContext(), workspace.take(allocation)));
    for (AllocOp allocation : allocations)
      if (lastUse[allocation] == &step)
        workspace.release(allocation);
  }
  return workspace.size;
}

namespace {
struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    mlir::FailureOr<Signature> signature = Signature::read(getOperation());
    if (failed(signature))
      return signalPassFailure();
    signature->workspaceBytes = 0;
    for (auto function : getOperation().getOps<mlir::func::FuncOp>())
      signature->workspaceBytes =
          max(signature->workspaceBytes, plan(function));
    signature->write(getOperation());
  }
};
} // namespace
