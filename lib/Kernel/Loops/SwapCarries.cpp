//===- SwapCarries.cpp - Double buffering, instead of a copy --------------===//

#include "Scheduling/Scheduler.h"

#include "thunderc/Kernel/Control.h"

#include "thunderc/Kernel/Passes.h"
#include "thunderc/Prims/Entry.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_SWAPCARRIES
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// The store, if all that the nest does is to copy a whole buffer.
static StoreOp asCopy(NestOp nest) {
  auto load = dyn_cast<LoadOp>(nest.getBody()->front());
  auto store =
      dyn_cast_if_present<StoreOp>(load ? load->getNextNode() : nullptr);
  bool copies =
      store && !store->getNextNode() && !store.getSerial() &&
      !store.getCombiner() && store.getValue() == load.getResult() &&
      store.getPositions().empty() && store.getIndex() == load.getIndex() &&
      store.getBuffer().getType() == load.getBuffer().getType() &&
      product(nest.getExtents()) == bufferType(load.getBuffer()).getLength();
  return copies ? store : nullptr;
}

static void swapCarries(RepeatOp loop) {
  llvm::DenseSet<Value> usedLater;
  usedLater.insert_range(loop->getOperands());
  for (Operation &step :
       llvm::make_early_inc_range(llvm::reverse(*loop.getBody()))) {
    Effects effects(&step);
    auto nest = dyn_cast<NestOp>(step);
    if (nest && !nest.getBody()->empty() && asCopy(nest)) {
      Value next = effects.reads.front(), carry = effects.writes.front();
      if (next.getParentBlock() == loop.getBody() &&
          carry.getParentBlock() != loop.getBody() &&
          llvm::none_of(next.getUsers(), llvm::IsaPred<RepeatOp>) &&
          !usedLater.contains(next) && !usedLater.contains(carry)) {
        next.getDefiningOp()->moveBefore(loop);
        loop.getSwappedMutable().append({next, carry});
        nest->moveAfter(loop);
      }
    }
    usedLater.insert_range(effects.reads);
    usedLater.insert_range(effects.writes);
  }
}

namespace {
struct SwapCarries : impl::SwapCarriesBase<SwapCarries> {
  void runOnOperation() override {
    int64_t alignment = Scheduler::of(getOperation())->traits.vectorAlignment;
    for (Operation *entry : entriesOf(getOperation()))
      entry->walk([&](RepeatOp loop) {
        swapCarries(loop);
        // Kernels now get an argument where they expect the workspace.
        if (alignment > 1)
          requireAlignment(SmallVector<Value>(loop.getSwapped()), alignment);
      });
  }
};
} // namespace
