//===- Pointwise.cpp - The pointwise and scatter schedules ----------------===//

#include "Cpu/Kernel.h"

using namespace thunderc;
using namespace thunderc::cpu;

/// Enough to hide the arithmetic that starts a task, and small enough that a
/// nest that is just worth threads has several.
static constexpr int64_t costPerTask = 2048;

Expr Kernel::parallel(ArrayRef<int64_t> axes, ArrayRef<int64_t> inner,
                      Loops::Visit visit) {
  int64_t steps = Range::highest;
  if (schedule.getThreads() != 0)
    steps = costPerTask / nest.cost(nest.allAxes()) / loops.countSteps(inner);
  return loops.tasks(axes, loops.blockSizes(axes, steps),
                     [&](const Point &task) { loops.loop(task, axes, visit); });
}

/// A scatter is the same, but a task takes its ordered axes whole.
Expr cpu::emitPointwise(Kernel &k) {
  kernel::AxisSet ordered = k.nest.orderedAxes();
  SmallVector<int64_t> all = k.otherThan(0), free = k.otherThan(ordered);
  auto store = [&](const Point &point) { k.body.store(k.nest.stores, point); };
  if (ordered == 0)
    return k.parallel(all, {}, store);
  // Few, wide tasks, in memory order: each reads all the indices again.
  constexpr int64_t wantedTasks = 8;
  int64_t steps = k.loops.countSteps(free);
  if (k.schedule.getThreads() != 0)
    steps /= wantedTasks;
  return k.loops.tasks(
      free, k.loops.blockSizes(free, steps),
      [&](const Point &task) { k.loops.loop(task, all, store); });
}
