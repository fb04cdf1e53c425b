//===- WideLoops.cpp - Loops that strength reduction leaves alone ---------===//
//
// Its search takes far more than linear time in a loop's accesses, and can save
// only the few instructions that advance their pointers. The transforms of
// Winograd's convolutions spent a fifth of resnet18's compile time in it.
//
//===----------------------------------------------------------------------===//

#include "WideLoops.h"

#include "llvm/Analysis/IVUsers.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/PassInfo.h"

using namespace llvm;

/// The inner loop of a product has none, and does gain from it.
static constexpr int64_t leastStoresOfWideLoop = 16;

static bool isStore(const Instruction &instruction) {
  const auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction);
  return intrinsic ? intrinsic->getIntrinsicID() == Intrinsic::masked_store
                   : isa<StoreInst>(instruction);
}

namespace {
/// Stands in for the analysis that lists what there is to reduce.
struct NarrowLoopUsers final : IVUsersWrapperPass {
  bool runOnLoop(Loop *loop, LPPassManager &passes) override {
    IVUsersWrapperPass::runOnLoop(loop, passes);
    int64_t stores = 0;
    for (const BasicBlock *block : loop->blocks())
      stores += count_if(*block, isStore);
    if (stores >= leastStoresOfWideLoop)
      getIU().releaseMemory();
    return false;
  }
};
} // namespace

Pass *thunderc::hideWideLoopsFrom(const Pass &next) {
  const PassInfo *info = Pass::lookupPassInfo(next.getPassID());
  return info && info->getPassArgument() == "loop-reduce" ? new NarrowLoopUsers
                                                          : nullptr;
}
