//===- PlanMemory.cpp - One workspace for all intermediates ---------------===//

#include "Memory/Workspace.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Limits.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_PLANMEMORY
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// The buffers of its own block that a step touches.
static SmallVector<AllocOp> allocationsOf(Operation *step) {
  Effects effects(step);
  effects.writes.insert_range(effects.reads);
  SmallVector<AllocOp> allocations;
  for (Value buffer : effects.writes)
    if (auto allocation = buffer.getDefiningOp<AllocOp>();
        allocation && allocation->getBlock() == step->getBlock())
      allocations.push_back(allocation);
  return allocations;
}

/// What a loop uses from outside is held throughout, and its own buffers come
/// and go in each iteration.
static void plan(mlir::Block &block, Workspace &workspace) {
  llvm::DenseMap<Operation *, Operation *> lastUse;
  for (Operation &step : block) {
    if (auto allocation = dyn_cast<AllocOp>(step))
      allocation.removeOffsetAttr();
    for (AllocOp allocation : allocationsOf(&step))
      lastUse[allocation] = &step;
  }
  for (Operation &step : block) {
    SmallVector<AllocOp> allocations = allocationsOf(&step);
    for (AllocOp allocation : allocations)
      if (!allocation.getOffset())
        workspace.place(allocation);
    if (isa<IfOp, RepeatOp>(step))
      for (mlir::Region &region : step.getRegions())
        plan(region.front(), workspace);
    for (AllocOp allocation : allocations)
      if (lastUse[allocation] == &step)
        workspace.release(allocation);
  }
}

namespace {
struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<mlir::func::FuncOp>()) {
      Workspace workspace;
      plan(function.front(), workspace);
      std::optional<Expr> bytes = workspace.finish();
      if (!bytes) {
        mlir::emitError(function.getLoc())
            << "the program's intermediate tensors need more than 2^"
            << limits::workspaceBytesLog2 << " bytes";
        return signalPassFailure();
      }
      CodeInfo code = CodeInfo::of(function);
      code.workspaceBytes = *bytes;
      code.unused.clear();
      for (mlir::BlockArgument slot : function.getArguments())
        if (slot.use_empty())
          code.unused.push_back(slot.getArgNumber());
      code.write(function);
    }
  }
};
} // namespace
