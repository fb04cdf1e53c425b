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
  return k.tasks(free, k.loops.blockSizes(free, steps), [&](const Point &task) {
    k.loops.loop(task, k.otherThan(0), [&](const Point &point) {
      k.body.store(k.nest.stores, point);
    });
  });
}
