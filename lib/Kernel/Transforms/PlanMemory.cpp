//===- PlanMemory.cpp - One workspace for all intermediates ---------------===//

#include "Transforms/Workspace.h"

#include "thunderc/Kernel/Ops.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Prims/Signature.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_PLANMEMORY
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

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
        workspace.place(allocation);
    for (AllocOp allocation : allocations)
      if (lastUse[allocation] == &step)
        workspace.release(allocation);
  }
  return workspace.finish();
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
