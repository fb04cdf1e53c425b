//===- FuseKernels.cpp - Which nests to merge -----------------------------===//

#include "Fusion/Merge.h"
#include "Fusion/Step.h"

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/UniqueOps.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_FUSEKERNELS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// How far back a nest looks for a partner, and how many it tries. Both keep
/// the pass linear in the length of the program.
static constexpr size_t window = 96, maxAttempts = 6;

namespace {
class Fuser {
public:
  Fuser(const Scheduler &scheduler, bool explain)
      : scheduler(scheduler), explain(explain) {}

  /// Adds the next step of the program, and merges it for as long as that goes.
  void append(Operation *op);

private:
  SmallVector<size_t> candidates() const;
  bool tryMerge(size_t partner);

  const Scheduler &scheduler;
  bool explain;
  std::vector<Step> steps;
};
} // namespace

/// The earlier nests that share memory with the last, most bytes saved first.
SmallVector<size_t> Fuser::candidates() const {
  Analysis last(cast<NestOp>(steps.back().op));
  int64_t total = last.footprint();

  SmallVector<std::pair<int64_t, size_t>> ranked;
  for (size_t k = steps.size() - std::min(steps.size(), window);
       k + 1 < steps.size(); ++k) {
    int64_t read = 0, forwarded = 0;
    for (const Access &access : last.accesses) {
      if (steps[k].effects.writes.contains(access.buffer))
        forwarded += 2 * last.footprint(access);
      else if (steps[k].effects.reads.contains(access.buffer))
        read += last.footprint(access);
    }
    // A shared bias or mask is no reason to walk two sets of streams at once.
    if (isa<NestOp>(steps[k].op) && (forwarded > 0 || read * 8 > total))
      ranked.emplace_back(read + forwarded, k);
  }
  llvm::sort(ranked, std::greater<>());
  ranked.truncate(std::min(ranked.size(), maxAttempts));
  return llvm::to_vector(llvm::make_second_range(ranked));
}

bool Fuser::tryMerge(size_t partner) {
  auto first = cast<NestOp>(steps[partner].op);
  auto second = cast<NestOp>(steps.back().op);
  // The merged nest takes the second's place, so whatever waits for the first
  // has to move behind it.
  SmallVector<size_t> waiting{partner};
  for (size_t k = partner + 1; k + 1 < steps.size(); ++k)
    if (llvm::any_of(waiting,
                     [&](size_t w) { return steps[k].mustFollow(steps[w]); }))
      waiting.push_back(k);
  bool blocked = llvm::any_of(llvm::drop_begin(waiting), [&](size_t w) {
    return steps.back().mustFollow(steps[w]);
  });
  llvm::Expected<NestOp> merged =
      blocked
          ? llvm::createStringError("another kernel has to run between them")
          : merge(first, second, scheduler);
  if (!merged) {
    std::string reason = toString(merged.takeError());
    if (explain)
      (mlir::emitRemark(second.getLoc(), "not fused: ") << reason)
              .attachNote(first.getLoc())
          << "with this kernel";
    return false;
  }

  SmallVector<Operation *> moved;
  steps.pop_back();
  for (size_t k : llvm::reverse(waiting)) {
    if (k != partner) {
      steps[k].op->moveAfter(second);
      moved.push_back(steps[k].op);
    }
    steps.erase(steps.begin() + static_cast<ptrdiff_t>(k));
  }
  first.erase();
  second.erase();
  append(*merged);
  for (Operation *op : llvm::reverse(moved))
    steps.emplace_back(op);
  return true;
}

void Fuser::append(Operation *op) {
  // Any later step may name the symbol, so no earlier one moves past it.
  if (isa<BindOp>(op))
    return steps.clear();
  steps.emplace_back(op);
  if (isa<NestOp>(op))
    (void)llvm::any_of(candidates(), [&](size_t k) { return tryMerge(k); });
}

namespace {
struct FuseKernels : impl::FuseKernelsBase<FuseKernels> {
  using Base::Base;

  void runOnOperation() override {
    std::unique_ptr<Scheduler> scheduler = Scheduler::of(getOperation());

    for (auto function : getOperation().getOps<mlir::func::FuncOp>()) {
      // There, different buffers can be the same memory.
      if (mayAlias(function))
        continue;
      forEachBlock(function, [&](mlir::Block &block) {
        Fuser fuser(*scheduler, explain);
        for (Operation *op : llvm::to_vector(
                 llvm::make_pointer_range(block.without_terminator())))
          // Constants wait for nothing that a call does, and fold-constants
          // will take their steps away.
          if (op->getNumResults() == 0 && !fillsConstant(op))
            fuser.append(op);
        // Merging drops the stores that nothing reads, which may be all.
        for (NestOp nest : llvm::make_early_inc_range(block.getOps<NestOp>()))
          if (nest.getBody()->empty())
            nest.erase();
        eraseDeadOps(block);
      });
    }
  }
};
} // namespace
