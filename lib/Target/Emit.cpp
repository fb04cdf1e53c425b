//===- Emit.cpp - Running LLVM's code generator ---------------------------===//

#include "Emit.h"

#include "llvm/Analysis/IVUsers.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/LegacyPassManagers.h"
#include "llvm/PassInfo.h"

using namespace llvm;

/// Strength reduction takes far more than linear time in a loop's accesses, and
/// saves only the instructions that advance their pointers. Winograd's
/// transforms spent a fifth of resnet18's compile time in it. The inner loop of
/// a product has no stores, and does gain from it.
static constexpr int64_t minStoresOfWideLoop = 16;

static bool isStore(const Instruction &instruction) {
  const auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction);
  return intrinsic ? intrinsic->getIntrinsicID() == Intrinsic::masked_store
                   : isa<StoreInst>(instruction);
}

namespace {

/// Replaces the analysis that tells strength reduction what there is to reduce.
struct NarrowLoopUsers final : IVUsersWrapperPass {
  bool runOnLoop(Loop *loop, LPPassManager &passes) override {
    IVUsersWrapperPass::runOnLoop(loop, passes);
    int64_t stores = 0;
    for (const BasicBlock *block : loop->blocks())
      stores += count_if(*block, isStore);
    if (stores >= minStoresOfWideLoop)
      getIU().releaseMemory();
    return false;
  }
};

/// Hides wide loops from strength reduction, and on x86 leaves out instruction
/// scheduling. A wide vector's registers are emitted interleaved, which hides
/// their latency. Scheduling undoes that: `erf` was 28% slower, and `exp` 10%.
struct OverriddenPasses final : legacy::PassManager {
  explicit OverriddenPasses(bool isX86) : isX86(isX86) {}

  void add(Pass *pass) override {
    const PassInfo *info = Pass::lookupPassInfo(pass->getPassID());
    if (info && info->getPassArgument() == "loop-reduce") {
      auto *users = new NarrowLoopUsers;
      PassManager::add(users);
      PassManager::add(pass);
      AnalysisID id = users->getPassID();
      AnalysisUsage usage;
      pass->getAnalysisUsage(usage);
      hidesWideLoops = is_contained(usage.getRequiredSet(), id) &&
                       pass->getResolver()->getPMDataManager().findAnalysisPass(
                           id, /*Direction=*/true) == users;
    } else if (isX86 && is_contained<AnalysisID>({&MachineSchedulerID,
                                                  &PostMachineSchedulerID,
                                                  &PostRASchedulerID},
                                                 pass->getPassID())) {
      ++droppedSchedulers;
      delete pass;
    } else {
      PassManager::add(pass);
    }
  }

  /// x86 schedules once before register allocation, and once after it.
  bool tookEffect() const {
    return hidesWideLoops && droppedSchedulers == (isX86 ? 2 : 0);
  }

  bool isX86, hidesWideLoops = false;
  int droppedSchedulers = 0;
};

} // namespace

std::string thunderc::emitCode(TargetMachine &target, Module &module,
                               CodeGenFileType type) {
  SmallString<0> bytes;
  raw_svector_ostream stream(bytes);
  OverriddenPasses passes(target.getTargetTriple().isX86());
  target.addPassesToEmitFile(passes, stream, nullptr, type);
  // Otherwise a new LLVM could make the code or the compiler slower unnoticed.
  if (target.getOptLevel() != CodeGenOptLevel::None && !passes.tookEffect())
    reportFatalInternalError("LLVM's code generator does not have the passes "
                             "that lib/Target/Emit.cpp overrides");
  passes.run(module);
  return std::string(bytes);
}
