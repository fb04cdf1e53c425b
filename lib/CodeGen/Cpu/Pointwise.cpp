//===- Pointwise.cpp - The pointwise and scatter schedules ----------------===//

#include "Cpu/CpuKernel.h"

using namespace thunderc;
using namespace thunderc::codegen;

Expr codegen::emitPointwise(CpuKernel &k) {
  return k.parallel(k.otherThan(0), {}, [&](const Point &point) {
    k.prefetchAhead(point);
    k.body.store(k.nest.stores, point);
  });
}

/// A task takes the ordered axes whole.
Expr codegen::emitScatter(CpuKernel &k) {
  auto schedule = cast<kernel::CpuScatterAttr>(k.schedule);
  SmallVector<int64_t> free = k.otherThan(k.nest.orderedAxes());
  int64_t steps = k.loops.countSteps(free);
  if (schedule.getParallelFrom() != 0)
    steps /= schedule.getTasks();
  SmallVector<int64_t> sizes = k.loops.blockSizes(free, steps);
  auto scatter = [&](const Point &task) {
    k.loops.loop(task, k.otherThan(0), [&](const Point &point) {
      k.body.store(k.nest.stores, point);
    });
  };
  Expr tasks = k.loops.countTasks(free, sizes);
  if (free.size() != 1 || tasks == 1)
    return k.tasks(free, sizes, scatter);
  // A thread takes its tasks together, and so reads the indices once.
  Point range(k.b, k.nest.rank(), k.b.getI64Type());
  auto stepOf = [&](unsigned argument) {
    Expr task =
        range.addCounter(k.b.getBlock()->getArgument(argument), tasks + 1);
    return range.emit(min(task * sizes.front(), k.loops.stepsOf(free.front())));
  };
  range.limits[free.front()] = {stepOf(1), stepOf(2)};
  scatter(range);
  return tasks;
}
