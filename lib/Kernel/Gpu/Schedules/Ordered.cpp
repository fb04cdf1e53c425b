//===- Ordered.cpp - A GPU's scans and scatters ---------------------------===//

#include "Analysis/Shapes.h"
#include "Gpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// The steps that a thread takes at once across the lines, and along one of
/// few. There, neighbours with several steps each do not read neighbouring
/// memory.
static constexpr int64_t unrollAcross = 16, unrollAlong = 4;
/// A thread combines its own lanes one after another.
static constexpr int64_t maxScanLanes = 4;

Choice kernel::planScan(const Analysis &nest, GpuAttr gpu) {
  int64_t along = listOf(nest.reducedAxes()).front();
  int64_t lines =
      std::max<int64_t>(nest.count(nest.allAxes() & ~only(along)), 1);
  int64_t axis = coalescedAxis(nest, nest.allAxes());
  int64_t lanes = 1, stride = 1, unroll = unrollAcross,
          team = powerOfTwoAbove(gpu.getBusyThreads() / lines);
  if (axis == along) {
    lanes = std::min(dividingLanes(nest, along), maxScanLanes);
    unroll = lines * maxBlockThreads < gpu.getBusyThreads() ? unrollAlong : 1;
    team = std::max(team, warpSize);
  } else {
    stride = std::min(powerOfTwoAbove(lines), warpSize);
  }
  int64_t steps =
      std::max<int64_t>(typicalLength(nest, only(along)) / lanes, 1);
  team = std::min({team, powerOfTwoAbove(steps), maxBlockThreads / 2 / stride});
  unroll = std::min(unroll, llvm::divideCeilSigned(steps, team));
  return {GpuScanAttr::get(gpu.getContext(), axis, lanes, team, stride, unroll,
                           std::max(team * stride, usualThreads))};
}

/// In order while that leaves threads enough. Past it, as in eager on a GPU,
/// sums are atomic and one of several plain updates wins.
Choice kernel::planScatter(const Analysis &nest, GpuAttr gpu) {
  AxisSet ordered = nest.orderedAxes(), free = nest.allAxes() & ~ordered;
  if (mayStoreInAnyOrder(nest) &&
      typicalLength(nest, ordered) > maxTermsPerThread &&
      nest.count(free) < gpu.getBusyThreads())
    return {GpuPointwiseAttr::get(gpu.getContext(),
                                  coalescedAxis(nest, nest.allAxes()), 1, 1,
                                  usualThreads)};
  return {GpuScatterAttr::get(gpu.getContext(), coalescedAxis(nest, free),
                              usualThreads)};
}
