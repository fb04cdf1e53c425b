//===- VersionShortAxes.cpp - A nest for when its vectors are short -------===//

#include "Builder/NestBuilder.h"
#include "Cpu/Schedules/Planners.h"

#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Version.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_VERSIONSHORTAXES
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// With fewer rows, the lanes that are wasted take no time to speak of.
static constexpr int64_t minRows = 1024;

static void addVersion(NestOp nest, const Scheduler &scheduler, CpuAttr cpu) {
  Analysis analysis(nest);
  if (nest.getScheduleAttr() || nest.getTileAttr() ||
      analysis.reductions.empty() || analysis.isOrdered() ||
      product(analysis.extents).isConstant())
    return;
  std::optional<Choice> plan = expectedToOptional(scheduler.choose(analysis));
  int64_t axis = plan ? plan->schedule.getAxis() : -1;
  if (axis < 0 || plan->schedule.isTiled())
    return;
  Exprs extents(analysis.extents);
  Expr length = extents[axis];
  int64_t lanes = nativeLanes(analysis, cpu, axis);
  if (provablyLess(lanes, length) || provablyLessEqual(length, lanes) ||
      analysis.maxCount(analysis.allAxes() & ~only(axis)) < minRows)
    return;

  extents[axis] = min(length, lanes);
  NestOp copy = remapAxes(cast<NestOp>(mlir::OpBuilder(nest).clone(*nest)),
                          extents, axesOf(extents));
  if (!expectedToOptional(scheduler.choose(Analysis(copy))))
    return copy.erase();
  Expr isLong = min(max(length - lanes, 0), 1);
  Version{1 - isLong}.attachTo(copy);
  Version{isLong}.attachTo(nest);
}

namespace {
struct VersionShortAxes : impl::VersionShortAxesBase<VersionShortAxes> {
  void runOnOperation() override {
    std::unique_ptr<Scheduler> scheduler = Scheduler::of(getOperation());
    CpuAttr cpu = cpuOf(getOperation());
    getOperation().walk(
        [&](NestOp nest) { addVersion(nest, *scheduler, cpu); });
  }
};
} // namespace
