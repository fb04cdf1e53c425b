//===- Transpose.cpp - Loads and stores that disagree on the inner axis ---===//
//
// Vectors run along the stores' inner axis. The loads that are contiguous along
// another are read in squares, turned in registers, and put in a tile in L1.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Below this extent, most of a square would be masked off.
static constexpr int64_t leastExtent = 8;
/// Each turned load has a tile, and its own copy of the turning code.
static constexpr int64_t mostTurnedLoads = 4;

std::optional<Plan> kernel::planTranspose(const Analysis &nest,
                                          const Machine &machine) {
  auto innerAxis = [&](const Access &access) -> int64_t {
    for (int64_t axis : listOf(nest.axesOf(access.op)))
      if (nest.strideOf(access, axis) == 1 &&
          nest.extents[axis].hint() >= leastExtent)
        return axis;
    return -1;
  };
  const Access *store =
      llvm::find_if(nest.accesses, std::mem_fn(&Access::isStore));
  int64_t axis = store == nest.accesses.end() ? -1 : innerAxis(*store);
  if (axis < 0)
    return std::nullopt;

  for (const Access &load : nest.accesses) {
    int64_t other = innerAxis(load);
    if (other < 0 || !nest.isTurned(load, axis, other))
      continue;
    auto isTurned = [&](const Access &a) {
      return nest.isTurned(a, axis, other);
    };
    if (llvm::count_if(nest.accesses, isTurned) > mostTurnedLoads)
      return std::nullopt;
    // Rows so far apart share a few sets of each cache, and a line is gone
    // before the next strip comes for its other half.
    constexpr int64_t aliasingBytes = 2048;
    bool aliases = nest.strideOf(load, axis).value_or(1) * load.elementBytes() %
                       aliasingBytes ==
                   0;
    int64_t lanes = std::min<int64_t>(
        (aliases ? std::min(2 * machine.vectorBytes, 64U)
                 : machine.vectorBytes) /
            std::max(load.elementBytes(), 4U),
        static_cast<int64_t>(llvm::bit_ceil<uint64_t>(
            std::min(nest.extents[axis].hint(), nest.extents[other].hint()))));
    // A strip of 16 squares of 16 by 16 elements fills a third of L1. No
    // hardware prefetcher follows this pattern; fetching the next strip gains a
    // half.
    return Plan{.kind = ScheduleKind::Transpose,
                .axis = axis,
                .lanes = lanes,
                .tileAxis = other,
                .tile = 128,
                .block = 16,
                .prefetch = mayExceed(nest, machine.l2Bytes) ? 2 : 0};
  }
  return std::nullopt;
}
