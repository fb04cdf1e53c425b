//===- PlanMemory.cpp - One workspace for all intermediates ---------------===//

#include "Memory/Workspace.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Prims/Limits.h"
#include "thunderc/Prims/Signature.h"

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

/// A call can ignore what these overlap.
static void markUnused(Signature &signature, mlir::ModuleOp module) {
  for (unsigned slot = 0; slot < signature.numArgumentSlots; ++slot)
    signature.slots[slot].isUnused =
        !signature.slots[slot].written &&
        llvm::all_of(module.getOps<mlir::func::FuncOp>(), [&](auto function) {
          return function.getArgument(slot).use_empty();
        });
  for (const Slot &slot : signature.slots)
    if (slot.viewOf)
      signature.slots[*slot.viewOf].isUnused = false;
}

namespace {
struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    mlir::FailureOr<Signature> signature = Signature::read(getOperation());
    if (failed(signature))
      return signalPassFailure();
    signature->workspaceBytes = 0;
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
      signature->workspaceBytes = max(signature->workspaceBytes, *bytes);
    }
    markUnused(*signature, getOperation());
    signature->write(getOperation());
  }
};
} // namespace
