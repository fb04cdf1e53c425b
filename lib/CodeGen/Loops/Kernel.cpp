//===- Kernel.cpp - What a schedule's code is written with ----------------===//

#include "Loops/Kernel.h"
#include "Loops/Accumulator.h"

#include "thunderc/Kernel/Targets.h"

using namespace thunderc;
using namespace thunderc::codegen;

Values Kernel::sumLanes(const Point &point, Axes axes,
                        ArrayRef<Accumulator> accumulators, Loops::Visit before,
                        Loops::Visit after) {
  auto step = [&](const Point &inner, ValueRange partials) {
    if (before)
      before(inner);
    Values sums;
    for (auto [accumulator, partial] : llvm::zip_equal(accumulators, partials))
      sums.push_back(accumulator.add(partial, inner));
    if (after)
      after(inner);
    return sums;
  };
  return walk(
      point, axes,
      llvm::map_to_vector(accumulators, std::mem_fn(&Accumulator::start)),
      step);
}

void Kernel::accumulate(const Point &point, Axes row,
                        ArrayRef<Accumulator> accumulators, Loops::Visit before,
                        Loops::Visit after) {
  Values sums =
      sumRow(point, row, accumulators, [&](const Point &outer, Axes axes) {
        return sumLanes(outer, axes, accumulators, before, after);
      });
  for (auto [accumulator, sum] : llvm::zip_equal(accumulators, sums))
    accumulator.finish(sum, point);
}

void Kernel::prefetch(const Point &point, int64_t axis, int64_t distance,
                      function_ref<bool(const kernel::Access &)> chosen) {
  if (schedule.getPrefetch() == CacheLevel::None)
    return;
  Point ahead = point;
  ahead.axes[axis].start += distance;
  for (const kernel::Access &access : nest.accesses)
    if (chosen(access))
      body.prefetch(access, ahead, schedule.getPrefetch());
}

/// Whether `leader` read the same memory a few steps before, as the last tap of
/// a window does for the others.
static bool follows(const kernel::Analysis &nest, const kernel::Access &access,
                    const kernel::Access &leader) {
  constexpr int64_t maxSteps = 4;
  int64_t gap = (leader.index() - access.index()).asConstant().value_or(0);
  if (leader.isStore || leader.buffer != access.buffer || gap <= 0)
    return false;
  for (int64_t axis : kernel::listOf(nest.allAxes()))
    if (int64_t stride = nest.strideOf(access, axis).value_or(0); stride > 0)
      gap -= std::min({gap / stride, maxSteps, nest.extents[axis].hint() - 1}) *
             stride;
  return gap == 0;
}

void Kernel::prefetchAhead(const Point &point) {
  int64_t distance = kernel::cpuOf(nest.op()).getPrefetchElements();
  kernel::AxisSet all = nest.allAxes() & ~kernel::AxisSet{nest.isCut};
  prefetch(
      point, schedule.getAxis(), distance, [&](const kernel::Access &access) {
        return !access.isStore && nest.axesOf(access.op) == all &&
               llvm::none_of(nest.accesses, [&](const kernel::Access &other) {
                 return follows(nest, access, other);
               });
      });
}
