//===- Scan.cpp - The scan schedule ---------------------------------------===//

#include "Loops/Accumulator.h"

using namespace thunderc;
using namespace thunderc::codegen;

/// How far ahead to fetch, when each step is in another row of memory.
static constexpr int64_t prefetchedRows = 8;

Expr codegen::emitScan(Kernel &k) {
  kernel::AxisSet along = k.nest.reducedAxes();
  SmallVector<int64_t> axes = kernel::listOf(along);
  return k.parallel(k.otherThan(along), axes, [&](const Point &line) {
    bool isAlong = kernel::contains(along, k.schedule.getAxis());
    Accumulator scan(k, k.nest.reductions.front(),
                     isAlong ? k.schedule.getLanes() : line.vector().lanes);
    k.loops.loop(line, axes, scan.start(),
                 [&](const Point &point, ValueRange before) {
                   k.prefetch(point, axes.front(), prefetchedRows,
                              [](const kernel::Access &) { return true; });
                   Value sum, next;
                   if (isAlong)
                     std::tie(sum, next) = scan.run(before.front(), point);
                   else
                     sum = next = scan.add(before.front(), point);
                   scan.finish(sum, point);
                   k.body.store(k.nest.stores, point);
                   return Values{next};
                 });
  });
}
