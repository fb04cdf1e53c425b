//===- Pointwise.cpp - A GPU's schedules with no reduction ----------------===//

#include "Analysis/Shapes.h"
#include "Gpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Steps go together only as straight code, in which a `cat` reads all sides.
static constexpr size_t maxUnrolledAccesses = 6;
/// Squares of 64 have to fit in a block's 48 KB, and to fill the GPU.
static constexpr int64_t maxBytesInLargeSquare = 8, minSideOfLargeSquare = 128,
                         positionsPerBusyThread = 16;

Choice kernel::planPointwise(const Analysis &nest, GpuAttr gpu, int64_t axis) {
  int64_t lanes = alignedLanes(nest, axis), unroll = 1;
  // Four stores of 16 bytes side by side run at half the bandwidth.
  for (const Access &access : nest.accesses)
    if (access.isStore)
      lanes = std::min<int64_t>(lanes, gpuVectorBytes / access.elementBytes());
  if (nest.maxCount(nest.allAxes()) / lanes >= 2 * gpu.getBusyThreads() &&
      nest.accesses.size() <= maxUnrolledAccesses &&
      provablyDivides(lanes, nest.extents[axis]))
    unroll = std::min(chooseUnroll(nest, lanes, gpuVectorBytes),
                      gpuVectorBytes / lanes);
  return {GpuPointwiseAttr::get(gpu.getContext(), axis, lanes, unroll,
                                usualThreads)};
}

std::optional<Choice> kernel::planTranspose(const Analysis &nest, GpuAttr gpu) {
  std::optional<Transposition> found = Transposition::of(nest);
  if (!found)
    return std::nullopt;
  int64_t axis = found->axis, other = found->other, loads = 0, slotBytes = 4;
  for (const Access &access : nest.accesses)
    if (nest.isTransposed(access, axis, other)) {
      ++loads;
      slotBytes = std::max<int64_t>(slotBytes, access.elementBytes());
    }
  bool isLarge = loads * slotBytes <= maxBytesInLargeSquare &&
                 nest.count(nest.allAxes()) >
                     positionsPerBusyThread * gpu.getBusyThreads() &&
                 std::min(nest.extents[axis].hint(),
                          nest.extents[other].hint()) >= minSideOfLargeSquare;
  int64_t scale = isLarge ? 2 : 1;
  return Choice{GpuTransposeAttr::get(gpu.getContext(), axis, other,
                                      scale * warpSize, scale * usualThreads)};
}
