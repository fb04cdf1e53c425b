//===- Row.cpp - Reductions along the vectors -----------------------------===//
//
// One thread takes a row through all its stages, so the row comes from memory
// once and from cache afterwards.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// A piece's partial result is a few bytes, so pieces can be short.
static constexpr int64_t minPerPiece = 4096;

/// Up to so many registers in a row, folding its lanes and waiting for the
/// result take much of its time: a third, for a norm of 12.
static constexpr int64_t maxRegistersInShortRow = 24;
/// Fewer rows take too little time to repay the longer code.
static constexpr int64_t minRowsForTiles = 64;

int64_t kernel::axisOfRowTile(const Analysis &nest, CpuAttr cpu, int64_t axis) {
  AxisSet row = nest.reducedAxes(), others = nest.allAxes() & ~row;
  if (!contains(row, axis) || nest.isCut || nest.isOrdered() ||
      !nest.hasOneReducedSet() || nest.count(others) < minRowsForTiles ||
      nest.maxCount(row) > maxRegistersInShortRow * cpu.getVectorBytes() / 4)
    return -1;
  SmallVector<int64_t> candidates = listOf(others);
  for (int64_t other : llvm::reverse(candidates))
    if (nest.extents[other].hint() >= cpu.getVectorBytes() / 4)
      return other;
  return -1;
}

llvm::Expected<Choice> kernel::planRow(const Analysis &nest, CpuAttr cpu,
                                       Vectors vectors) {
  auto [axis, lanes] = vectors;
  AxisSet row = 0;
  for (ReduceOp reduce : nest.reductions)
    if (contains(setOf(reduce.getAxes()), axis))
      row = setOf(reduce.getAxes());
  int64_t rows = nest.count(nest.allAxes() & ~row);
  bool hasStages = nest.revisits(row);
  int64_t rowBytes = 0;
  for (const Access &access : nest.accesses)
    if (nest.axesOf(access.op) == nest.allAxes())
      rowBytes += nest.count(row) * access.elementBytes();

  int64_t tileAxis = axisOfRowTile(nest, cpu, axis);
  int64_t tileRows =
      tileAxis < 0 ? 1 : std::min(lanes, nativeLanes(nest, cpu, axis));
  int64_t l2Bytes = cpu.getL2Bytes();
  bool keep = hasStages && nest.maxCount(row) * 4 <= l2Bytes / 4;
  CacheLevel prefetch = CacheLevel::None;
  // The later stages leave memory idle, and the hardware prefetcher with it.
  // Fetching the next row pays even if it only reaches L3: 1.6x for 200 KB.
  if (hasStages && rows > 1 && rowBytes <= l2Bytes &&
      nest.maxCount(nest.allAxes() & ~row) >
          l2Bytes / std::max<int64_t>(rowBytes, 1))
    prefetch =
        rowBytes <= cpu.getL1Bytes() / 3 ? CacheLevel::L1 : CacheLevel::L2;
  if (!hasStages)
    prefetch = prefetchForStreams(nest, cpu);
  auto schedule =
      CpuRowAttr::get(cpu.getContext(), axis, lanes, tileAxis, tileRows, keep,
                      chooseTaskSteps(nest), prefetch, 0);
  return cutForThreads(nest, cpu, schedule, rows, minPerPiece);
}
