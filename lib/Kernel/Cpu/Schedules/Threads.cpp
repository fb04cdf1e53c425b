//===- Threads.cpp - Sharing a nest among a CPU's threads -----------------===//

#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Starting a kernel on a call's threads and waiting for them takes about
/// 0.7 us, and its data has to move between their caches as well.
static constexpr double minSharedCost = 16000;
/// Enough to hide the arithmetic that starts a task, and small enough that a
/// nest that is just worth threads has several.
static constexpr int64_t costPerTask = 2048;
/// A nest with several stages cannot be cut. With fewer tasks than this,
/// running the stages apart on every thread is faster, unless they are short.
static constexpr int64_t fewestTasks = 4;
static constexpr int64_t shortNestElements = 128 << 10;

int64_t kernel::chooseParallelFrom(const Analysis &nest, CpuAttr cpu) {
  AxisSet all = nest.allAxes();
  int64_t axis = bestVectorAxis(nest, cpu, all & ~nest.orderedAxes());
  double cost = costAlong(nest, cpu, axis);
  if (nest.sizeOf(all).isConstant())
    return cost >= minSharedCost;
  // It is infinite for a nest that costs nothing.
  double enough = minSharedCost / cost * static_cast<double>(nest.count(all));
  return enough < static_cast<double>(nest.maxCount(all))
             ? static_cast<int64_t>(enough) + 1
             : 0;
}

int64_t kernel::chooseTaskSteps(const Analysis &nest) {
  return std::max<int64_t>(
      costPerTask / std::max<int64_t>(nest.cost(nest.allAxes()), 1), 1);
}

llvm::Expected<Choice> kernel::cutForThreads(const Analysis &nest, CpuAttr cpu,
                                             Schedule schedule, int64_t tasks,
                                             int64_t minPerPiece) {
  Choice choice{schedule};
  if (nest.isCut || tasks * 2 > wantedTasks || !isWorthThreads(nest, cpu))
    return choice;
  AxisSet reduced = nest.reducedAxes();
  if (nest.revisits(reduced)) {
    if (tasks < fewestTasks && nest.count(nest.allAxes()) > shortNestElements)
      return llvm::createStringError(
          "dependent reductions over so few rows would leave threads idle");
    return choice;
  }
  int64_t wanted =
      std::min(wantedTasks / tasks, nest.maxCount(reduced) / minPerPiece);
  for (int64_t axis : listOf(reduced)) {
    int64_t steps = nest.maxCount(only(axis)) /
                    (axis == schedule.getAxis() ? schedule.getLanes() : 1);
    if (int64_t pieces = std::min(wanted, steps);
        pieces > (choice.cut ? choice.cut->pieces.hint() : 1))
      choice.cut = {axis, pieces};
  }
  return choice;
}

double kernel::estimateCost(NestOp op, CpuAttr cpu) {
  Analysis nest(op);
  AxisSet all = nest.allAxes();
  Schedule schedule = op.getScheduleAttr();
  if (!isa<CpuContractionAttr>(schedule))
    return costAlong(nest, cpu, schedule.getAxis());
  // A load and a multiply-add for each vector, whatever the operands' strides.
  return 2.0 *
         static_cast<double>(nest.count(all) * std::ssize(nest.reductions)) /
         static_cast<double>(schedule.getLanes());
}

static double costOfShared(NestOp op, CpuAttr cpu) {
  Analysis nest(op);
  // It may run any number of times, or be of any size.
  bool isUnknown = !isa<mlir::func::FuncOp>(op->getParentOp()) ||
                   nest.maxCount(nest.allAxes()) > nest.count(nest.allAxes());
  return isUnknown ? minCostForTeam : estimateCost(op, cpu);
}

void kernel::dropThreadsIfSmall(ArrayRef<NestOp> nests, CpuAttr cpu) {
  double cost = 0;
  for (NestOp nest : nests)
    if (cast<CpuSchedule>(nest.getScheduleAttr()).getParallelFrom() != 0)
      cost += costOfShared(nest, cpu);
  if (cost >= minCostForTeam)
    return;
  for (NestOp nest : nests)
    nest.setScheduleAttr(
        cast<CpuSchedule>(nest.getScheduleAttr()).withParallelFrom(0));
}
