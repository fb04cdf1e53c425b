//===- CpuKernel.cpp - A kernel as a range of tasks -----------------------===//

#include "Cpu/CpuKernel.h"
#include "Loops/Accumulator.h"

#include "thunderc/Kernel/Targets.h"

using namespace thunderc;
using namespace thunderc::codegen;

/// The terms in one lane's partial sum.
static constexpr int64_t termsPerSum = 64;

Expr CpuKernel::tasks(Axes axes, ArrayRef<int64_t> sizes, Loops::Visit visit) {
  Expr total = loops.countTasks(axes, sizes);
  Point point(b, nest.rank(), b.getI64Type());
  if (total == 1) {
    visit(point);
    return total;
  }
  mlir::Block &entry = *b.getBlock();
  forRange(b, entry.getArgument(1), entry.getArgument(2), 1, [&](Value task) {
    Expr number = point.addCounter(task, total);
    visit(loops.task(point, number, axes, sizes));
  });
  return total;
}

Expr CpuKernel::parallel(Axes axes, Axes inner, Loops::Visit visit) {
  int64_t steps = Range::highest;
  if (cpuSchedule.getParallelFrom() != 0)
    steps = cpuSchedule.getTaskSteps() / loops.countSteps(inner);
  return tasks(axes, loops.blockSizes(axes, steps),
               [&](const Point &task) { loops.loop(task, axes, visit); });
}

void CpuKernel::prefetchGathers(const Point &point) {
  constexpr int64_t rowsAhead = 8;
  for (const kernel::Access &access : nest.accesses) {
    auto positions = kernel::IndexedOp(access.op).getPositions();
    if (access.isStore || positions.size() != 1 ||
        !positions.front().getDefiningOp<kernel::LoadOp>() ||
        kernel::bufferType(access.buffer).getBytes().hint() <=
            kernel::cpuOf(nest.op()).getL2Bytes())
      continue;
    kernel::AxisSet axes = nest.axesOf(positions.front());
    if (axes == 0 || kernel::contains(axes, schedule.getAxis()))
      continue;
    int64_t axis = kernel::listOf(axes).back();
    Expr left = nest.extents[axis] - 1 - point.axes[axis].start;
    Point ahead = loops.pick(point, axis, min(left, rowsAhead));
    // The position is then loaded once for the whole row.
    ahead.axes[axis].block = point.axes[axis].block;
    body.prefetchGathered(access, ahead);
  }
}

Stages::Keeping CpuKernel::keeping(Axes row) const {
  // A saved value costs a store and a load, on a stack that may be small.
  constexpr int64_t stackBytes = 128 << 10, minCost = 3;
  return {.copies = schedule.getLanes() * countSlots(row),
          .bytes = stackBytes,
          .minCost = minCost};
}

Values CpuKernel::sumRow(const Point &point, Axes row,
                         ArrayRef<Accumulator> accumulators, SumOver sumOver) {
  bool isLong =
      loops.countSteps(row) > 2 * termsPerSum &&
      llvm::any_of(accumulators, [](const Accumulator &a) {
        return a.op.getCombiner() == Combiner::Sum && is(a.dtype(), Floats);
      });
  auto addBlock = [&](const Point &block, Axes rest, ValueRange totals) {
    Values sums = sumOver(block, rest);
    for (auto [accumulator, total, sum] : llvm::zip(accumulators, totals, sums))
      sum = accumulator.addToTotal(total, sum);
    return sums;
  };
  Values sums =
      isLong ? loops.blocks(
                   point, row, termsPerSum,
                   llvm::map_to_vector(accumulators,
                                       std::mem_fn(&Accumulator::startTotal)),
                   addBlock)
             : sumOver(point, row);
  for (auto [accumulator, sum] : llvm::zip_equal(accumulators, sums))
    sum = accumulator.foldLanes(isLong ? accumulator.fromTotal(sum) : sum);
  return sums;
}
