//===- UnrollAxes.cpp - Short inner axes, field by field ------------------===//

#include "Cpu/Transforms/UnrollAxes.h"
#include "Builder/NestBuilder.h"
#include "Cpu/Schedules/Planners.h"

#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_UNROLLAXES
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// Fewer positions take too little time to repay the longer code.
static constexpr int64_t leastPositions = 256;
/// Past these, registers spill and compiling slows.
static constexpr int64_t mostCost = 600, mostReductions = 12;

/// What a loop of so few steps costs beyond the instructions of its body.
static constexpr double loopOverhead = 1.25;

static bool isShortAndInner(const Analysis &nest, int64_t axis) {
  int64_t fields = nest.extents[axis].asConstant().value_or(0);
  return isShortStride(fields) && nest.cost(only(axis)) * fields <= mostCost &&
         (contains(nest.reducedAxes(), axis) ||
          llvm::any_of(nest.accesses, [&](const Access &access) {
            return nest.axesOf(access.op) != only(axis) &&
                   std::abs(nest.strideOf(access, axis).value_or(0)) == 1;
          }));
}

NestOp kernel::unrolled(const Analysis &nest, int64_t axis, bool reducesEach) {
  Operation *source = nest.body->getParentOp();
  Exprs extents(nest.extents);
  extents[axis] = 1;
  NestBuilder builder(source, source->getLoc(), extents);
  std::vector<mlir::IRMapping> fields(nest.extents[axis].hint());
  auto across = [&](ReduceOp reduce) {
    Value total;
    AxisSet rest = setOf(reduce.getAxes()) & ~only(axis);
    for (const mlir::IRMapping &values : fields) {
      Value term = values.lookup(reduce.getValue());
      Value factor = values.lookupOrNull(Value(reduce.getFactor()));
      if (reducesEach)
        term = builder.reduce(reduce.getCombiner(), term,
                              std::exchange(factor, nullptr), rest);
      if (factor)
        total = total ? builder.apply(Function::Fma, {term, factor, total})
                      : builder.apply(Function::Mul, {term, factor});
      else
        total = total ? builder.apply(functionOf(reduce.getCombiner()),
                                      {total, term})
                      : term;
    }
    return reducesEach
               ? total
               : builder.reduce(reduce.getCombiner(), total, nullptr, rest);
  };
  for (Operation &op : *nest.body) {
    builder.b.setLoc(op.getLoc());
    auto reduce = dyn_cast<ReduceOp>(op);
    bool varies = contains(nest.axesOf(&op), axis);
    Value total = reduce && !varies ? across(reduce) : nullptr;
    Exprs positions = builder.axes;
    for (auto [field, values] : llvm::enumerate(fields)) {
      positions[axis] = static_cast<int64_t>(field);
      if (total)
        values.map(op.getResult(0), total);
      else if (varies || field == 0 || !isa<StoreOp>(op))
        builder.inlineOp(&op, positions, values);
    }
  }
  return collapseAxes(builder.finish());
}

/// The instructions that the nest would take, if it is of a kind to unroll.
static std::optional<double> costOfPlan(const Analysis &nest,
                                        const Machine &machine) {
  std::optional<Plan> plan = expectedToOptional(choosePlan(nest, machine));
  if (!plan || nest.isOrdered() || plan->kind == ScheduleKind::Contraction ||
      plan->kind == ScheduleKind::Transpose ||
      std::ssize(nest.reductions) > mostReductions)
    return std::nullopt;
  return costAlong(nest, machine, plan->axis);
}

static void unrollWhileCheaper(NestOp nest, const Machine &machine) {
  Analysis before(nest);
  if (before.most(before.allAxes()) < leastPositions)
    return;
  for (int64_t axis : llvm::reverse(llvm::seq(before.rank()))) {
    std::optional<double> cost = isShortAndInner(before, axis)
                                     ? costOfPlan(before, machine)
                                     : std::nullopt;
    if (!cost)
      continue;
    NestOp after = unrolled(before, axis);
    if (costOfPlan(Analysis(after), machine).value_or(INFINITY) <=
        *cost * loopOverhead) {
      nest.erase();
      return unrollWhileCheaper(after, machine);
    }
    after.erase();
  }
}

namespace {
struct UnrollAxes : impl::UnrollAxesBase<UnrollAxes> {
  void runOnOperation() override {
    Machine machine = Machine::read(getOperation());
    if (!machine.isGpu)
      getOperation().walk(
          [&](NestOp nest) { unrollWhileCheaper(nest, machine); });
  }
};
} // namespace
