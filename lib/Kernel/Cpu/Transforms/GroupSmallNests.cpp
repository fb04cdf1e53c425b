//===- GroupSmallNests.cpp - Independent nests, side by side --------------===//

#include "Cpu/Schedules/Planners.h"
#include "Fusion/Step.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Version.h"
#include "thunderc/Prims/Entry.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_GROUPSMALLNESTS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// How many steps a nest may move back. Its results live that much longer.
static constexpr size_t window = 128;
/// Less work is done before another core has fetched its data.
static constexpr double minNestCost = 500;

namespace {
/// Nests that can run at the place of the first.
struct Group {
  size_t place;
  SmallVector<Operation *> members;
  double cost = 0;
};
} // namespace

/// 0 unless it is a nest that is too small to be shared by itself.
static double costIfSmall(Operation *step, CpuAttr cpu) {
  auto op = dyn_cast<NestOp>(step);
  auto schedule =
      op ? dyn_cast_if_present<CpuSchedule>(op.getScheduleAttr()) : nullptr;
  if (!schedule || schedule.getParallelFrom() != 0 ||
      Version::of(op).runs != 1 || !product(op.getExtents()).isConstant())
    return 0;
  return estimateCost(op, cpu);
}

static void launch(const Group &group) {
  mlir::OpBuilder b(group.members.front());
  auto op = LaunchOp::create(b, group.members.front()->getLoc());
  LaunchOp::ensureTerminator(op.getRegion(), b, op.getLoc());
  for (Operation *member : group.members)
    member->moveBefore(op.getBody()->getTerminator());
}

/// Fills one group at a time, and starts the next where a nest cannot join.
static void group(mlir::Block &block, CpuAttr cpu) {
  std::vector<Step> steps;
  std::vector<Group> groups;
  for (Operation &op : block.without_terminator()) {
    if (op.getNumResults() != 0)
      continue;
    Step step(&op);
    if (double cost = costIfSmall(&op, cpu); cost >= minNestCost) {
      // Later nests may rely on a size that a step binds or checks.
      auto holdsBack = [&](const Step &earlier) {
        return step.mustFollow(earlier) ||
               isa<BindOp, CheckOp, IfOp, RepeatOp>(earlier.op);
      };
      if (groups.empty() || steps.size() - groups.back().place > window ||
          llvm::any_of(ArrayRef(steps).drop_front(groups.back().place),
                       holdsBack))
        groups.push_back({steps.size(), {}});
      groups.back().members.push_back(&op);
      groups.back().cost += cost;
    }
    steps.push_back(std::move(step));
  }
  for (const Group &each : groups)
    if (each.members.size() > 1 && each.cost >= minCostForTeam)
      launch(each);
}

namespace {
struct GroupSmallNests : impl::GroupSmallNestsBase<GroupSmallNests> {
  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());
    // In the aliased program, different buffers can be the same memory.
    for (auto function : getOperation().getOps<mlir::func::FuncOp>())
      if (!mayAlias(function))
        forEachBlock(function, [&](mlir::Block &block) { group(block, cpu); });
  }
};
} // namespace
