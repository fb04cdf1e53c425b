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
static constexpr int64_t leastPerPiece = 4096;

/// Up to so many registers in a row, folding its lanes and waiting for the
/// result take much of its time: a third, for a norm of 12.
static constexpr int64_t mostRegistersInShortRow = 24;
/// Fewer rows take too little time to repay the longer code.
static constexpr int64_t leastRowsForTiles = 64;

int64_t kernel::axisOfRowTile(const Analysis &nest, const Machine &machine,
                              int64_t axis) {
  AxisSet row = nest.reducedAxes(), others = nest.allAxes() & ~row;
  if (machine.isGpu || !contains(row, axis) || nest.isCut || nest.isOrdered() ||
      !hasOneReducedSet(nest) || nest.count(others) < leastRowsForTiles ||
      nest.most(row) > mostRegistersInShortRow * machine.vectorBytes / 4)
    return -1;
  SmallVector<int64_t> candidates = listOf(others);
  for (int64_t other : llvm::reverse(candidates))
    if (nest.extents[other].hint() >= machine.vectorBytes / 4)
      return other;
  return -1;
}

llvm::Expected<Plan> kernel::planRow(const Analysis &nest,
                                     const Machine &machine, int64_t axis) {
  Plan plan{ScheduleKind::Row, axis, chooseLanes(nest, machine, axis)};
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

  plan.tileAxis = axisOfRowTile(nest, machine, axis);
  if (plan.tileAxis >= 0)
    plan.tile = std::min(plan.lanes, nativeLanes(nest, machine, axis));
  plan.keep = hasStages && nest.most(row) * 4 <= machine.l2Bytes / 8;
  // The later stages leave memory idle, and the hardware prefetcher with it.
  // Fetching the next row pays even if it only reaches L3: 1.6x for 200 KB.
  if (hasStages && rows > 1 && rowBytes <= machine.l2Bytes &&

      nest.most(nest.allAxes() & ~row) >
          machine.l2Bytes / std::max<int64_t>(rowBytes, 1))
    plan.prefetch = rowBytes <= machine.l1Bytes / 3 ? 1 : 2;
  if (!hasStages)
    plan.prefetch = mayExceed(nest, machine.streamingBytes);
  if (llvm::Error error =
          cutForThreads(nest, machine, plan, rows, leastPerPiece))
    return error;
  return plan;
}
