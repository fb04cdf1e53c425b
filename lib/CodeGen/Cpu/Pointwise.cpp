//===- Pointwise.cpp - The pointwise and scatter schedules ----------------===//

#include "Cpu/CpuKernel.h"

using namespace thunderc;
using namespace thunderc::codegen;

/// A scatter is the same, but a task takes its ordered axes whole.
Expr codegen::emitPointwise(CpuKernel &k) {
  kernel::AxisSet ordered = k.nest.orderedAxes();
  SmallVector<int64_t> all = k.otherThan(0), free = k.otherThan(ordered);
  auto store = [&](const Point &point) {
    k.prefetchAhead(point);
    k.body.store(k.nest.stores, point);
  };
  if (ordered == 0)
    return k.parallel(all, {}, store);
  // Few, wide tasks, in memory order: each reads all the indices again.
  constexpr int64_t wantedTasks = 8;
  int64_t steps = k.loops.countSteps(free);
  if (k.schedule.getThreads() != 0)
    steps /= wantedTasks;
  return k.tasks(free, k.loops.blockSizes(free, steps),
                 [&](const Point &task) { k.loops.loop(task, all, store); });
}
