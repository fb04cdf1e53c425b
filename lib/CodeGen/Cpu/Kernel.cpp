//===- Kernel.cpp - What the CPU's schedules share ------------------------===//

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

void Kernel::prefetch(const Point &point, int64_t axis, int64_t distance,
                      function_ref<bool(const kernel::Access &)> chosen) {
  if (schedule.getPrefetch() == 0)
    return;
  Point ahead = point;
  ahead.axes[axis].start += distance;
  for (const kernel::Access &access : nest.accesses)
    if (chosen(access))
      body.prefetch(access, ahead, schedule.getPrefetch() == 1 ? Cache::L1 : Cache::L2);
}
