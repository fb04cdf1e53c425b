//===- Contraction.cpp - The contraction schedule -------------------------===//

#include "Cpu/CpuKernel.h"
#include "Loops/Accumulator.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

Expr codegen::emitContraction(CpuKernel &k) {
  int64_t axis = k.schedule.getAxis(), tileAxis = k.schedule.getTileAxis();
  SmallVector<int64_t> reduced = listOf(k.nest.reducedAxes());
  // Rows go innermost, so that they all find one panel of columns in cache.
  SmallVector<int64_t> axes =
      k.otherThan(k.nest.reducedAxes() | only(axis) | only(tileAxis));
  axes.append({axis, tileAxis});
  return k.parallel(axes, reduced, [&](const Point &tile) {
    SmallVector<Point, 0> rows;
    SmallVector<Accumulator, 0> accumulators;
    const Expr &count = tile.axes[tileAxis].count;
    for (int64_t row = 0; row < count.range().max; ++row) {
      rows.push_back(k.loops.pick(tile, tileAxis, min(row, count - 1)));
      accumulators.emplace_back(k, k.nest.reductions.front(),
                                tile.vector().lanes,
                                rows.back().axes[tileAxis]);
    }
    k.accumulate(tile, reduced, accumulators);
    for (const Point &row : rows)
      k.body.store(k.nest.stores, row);
  });
}
