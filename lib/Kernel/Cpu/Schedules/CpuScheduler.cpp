//===- Choose.cpp - Which schedule a nest has the shape for ---------------===//

#include "Gpu/Schedules/MatrixVector.h"
#include "Cpu/Schedules/Planners.h"
#include "Gpu/Schedules/TensorCores.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::createStringError;

/// Enough tasks to keep the threads of most machines evenly busy. Partial
/// results grow with it, so it is not larger.
static constexpr int64_t wantedTasks = 32;
/// A nest with several stages cannot be cut. With fewer tasks than this,
/// running the stages apart on every thread is faster, unless they are short.
static constexpr int64_t fewestTasks = 4;
static constexpr int64_t shortNestElements = 128 << 10;

llvm::Error kernel::cutForThreads(const Analysis &nest, const Machine &machine,
                                  Plan &plan, int64_t tasks,
                                  int64_t leastPerPiece) {
  if (nest.isCut || tasks * 2 > wantedTasks || !isWorthThreads(nest, machine))
    return llvm::Error::success();
  AxisSet reduced = nest.reducedAxes();
  bool hasStages = nest.revisits(reduced);
  if (hasStages) {
    if (tasks < fewestTasks && nest.count(nest.allAxes()) > shortNestElements)
      return createStringError("dependent reductions over so few rows would "
                               "leave threads idle");
    return llvm::Error::success();
  }
  int64_t pieces =
      std::min(wantedTasks / tasks, nest.most(reduced) / leastPerPiece);
  for (int64_t axis : listOf(reduced)) {
    int64_t steps =
        nest.most(only(axis)) / (axis == plan.axis ? plan.lanes : 1);
    if (std::min(pieces, steps) > std::max<int64_t>(plan.pieces, 1))
      std::tie(plan.cutAxis, plan.pieces) =
          std::pair(axis, std::min(pieces, steps));
  }
  return llvm::Error::success();
}

bool kernel::hasOneReducedSet(const Analysis &nest) {
  return llvm::all_of(nest.reductions, [&](ReduceOp op) {
    return setOf(op.getAxes()) == nest.reducedAxes();
  });
}

AxisSet kernel::vectorCandidates(const Analysis &nest) {
  std::optional<uint64_t> cut = cast<NestOp>(nest.body->getParentOp()).getCut();
  if (!cut)
    return nest.allAxes();
  // With rows and columns, the cut has settled which is which.
  return nest.allAxes() & ~only(0) & ~(hasOneReducedSet(nest) ? 0 : only(*cut));
}

static llvm::Expected<Plan> planForCpu(const Analysis &nest,
                                       const Machine &machine) {
  if (nest.isOrdered())
    return planOrdered(nest, machine);
  if (nest.reductions.empty())
    return planTranspose(nest, machine).value_or(planPointwise(nest, machine));
  if (std::optional<Plan> plan = planContraction(nest, machine))
    return *plan;
  int64_t axis = bestVectorAxis(nest, machine, nest.allAxes());
  if (!hasOneReducedSet(nest))
    return planRowColumn(nest, machine, axis);
  return contains(nest.reducedAxes(), axis) ? planRow(nest, machine, axis)
                                            : planColumn(nest, machine, axis);
}

llvm::Expected<Plan> kernel::choosePlan(const Analysis &nest,
                                        const Machine &machine) {
  auto isPartial = [&](StoreOp store) {
    AxisSet missing = nest.allAxes() & ~nest.axesOf(store);
    return missing != 0 && missing != nest.reducedAxes();
  };
  if (nest.stores.size() > 1 && !nest.isCut && hasOneReducedSet(nest) &&
      llvm::any_of(nest.stores, isPartial))
    return createStringError(
        "a store covers neither the reduction's operand nor its result");
  if (machine.isGpu) {
    if (auto product = TensorProduct::readyOf(nest, machine);
        product && findFewRows(nest, machine) == 0)
      return planTensorCores(*product);
    llvm::Expected<Plan> plan = planForGpu(nest, machine);
    if (plan && isMatrixVector(nest, *plan))
      planMatrixVector(nest, *plan);
    return plan;
  }
  llvm::Expected<Plan> plan = planForCpu(nest, machine);
  if (plan)
    plan->threads = leastWorthThreads(nest, machine);
  return plan;
}
