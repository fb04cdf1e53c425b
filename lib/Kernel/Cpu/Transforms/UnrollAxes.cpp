//===- UnrollAxes.cpp - Short inner axes, field by field ------------------===//

#include "Builder/Unroll.h"
#include "Cpu/Schedules/Planners.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_UNROLLAXES
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// Fewer positions take too little time to repay the longer code.
static constexpr int64_t minPositions = 256;
/// Past these, registers spill and compiling slows.
static constexpr int64_t maxCost = 600, maxReductions = 12;

/// What a loop of so few steps costs beyond the instructions of its body.
static constexpr double loopOverhead = 1.25;

static bool isShortAndInner(const Analysis &nest, int64_t axis) {
  int64_t fields = nest.extents[axis].asConstant().value_or(0);
  return fields >= 1 && fields <= maxShortStride &&
         nest.cost(only(axis)) * fields <= maxCost &&
         (contains(nest.reducedAxes(), axis) ||
          llvm::any_of(nest.accesses, [&](const Access &access) {
            return nest.axesOf(access.op) != only(axis) &&
                   std::abs(nest.strideOf(access, axis).value_or(0)) == 1;
          }));
}

/// The instructions that the nest would take, if it is of a kind to unroll.
static std::optional<double> costOfPlan(const Analysis &nest, CpuAttr cpu) {
  std::optional<Choice> choice =
      expectedToOptional(createScheduler(cpu)->choose(nest));
  if (!choice || nest.isOrdered() || choice->schedule.isTiled() ||
      std::ssize(nest.reductions) > maxReductions)
    return std::nullopt;
  return costAlong(nest, cpu, choice->schedule.getAxis());
}

static void unrollWhileCheaper(NestOp nest, CpuAttr cpu) {
  Analysis before(nest);
  if (before.maxCount(before.allAxes()) < minPositions)
    return;
  for (int64_t axis : llvm::reverse(llvm::seq(before.rank()))) {
    std::optional<double> cost =
        isShortAndInner(before, axis) ? costOfPlan(before, cpu) : std::nullopt;
    if (!cost)
      continue;
    NestOp after = unrolled(before, axis);
    if (costOfPlan(Analysis(after), cpu).value_or(INFINITY) <=
        *cost * loopOverhead) {
      nest.erase();
      return unrollWhileCheaper(after, cpu);
    }
    after.erase();
  }
}

namespace {
struct UnrollAxes : impl::UnrollAxesBase<UnrollAxes> {
  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());

    getOperation().walk([&](NestOp nest) {
      if (!fillsConstant(nest))
        unrollWhileCheaper(nest, cpu);
    });
  }
};
} // namespace
