//===- Column.cpp - Reductions across the vectors -------------------------===//
//
// A task walks along the rows of a block of columns, a few rows at a time, with
// an accumulator for each column in L1.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Schedules/Planners.h"
#include "Analysis/Windows.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Keeps the partial results at a few percent of the input.
static constexpr int64_t leastRowsPerPiece = 128;
/// Up to so many rows, one vector of columns goes through all its stages before
/// the next: twice as fast as blocks, for a softmax or a norm across 21 or 96
/// planes. With more, each stage is better off walking along whole rows.
static constexpr int64_t mostRowsInStages = 256;
/// The hardware prefetcher follows about so many rows at once.
static constexpr int64_t mostStreams = 32;

llvm::Expected<Plan> kernel::planColumn(const Analysis &nest,
                                        const Machine &machine, int64_t axis) {
  Plan plan{ScheduleKind::Column, axis, chooseLanes(nest, machine, axis)};
  AxisSet reduced = nest.reducedAxes();
  int64_t rows = nest.count(reduced);
  bool hasStages = nest.revisits(reduced);
  if (hasStages && rows > mostRowsInStages &&
      nest.footprint() > machine.l2Bytes)
    return llvm::createStringError("the columns are too long to stay in cache");
  // The rows between two visits to the accumulators. Each is a stream for the
  // prefetcher, and at a stride of 4 KB takes one of L1's ways.
  plan.tile = 8;
  // Zen 5 is slow to pick up so many short streams: half the speed. But Zen 3's
  // L1 has no ways to spare for them, and it is 25% faster left alone.
  constexpr int64_t wayBytes = 4096;
  bool isLarge = mayExceed(nest, machine.l2Bytes);
  plan.prefetch = isLarge && machine.l1Bytes > plan.tile * wayBytes ? 2 : 0;

  auto accumulatorBytes = static_cast<int64_t>(nest.reductions.size()) * 8;
  int64_t columns = machine.l1Bytes * 2 / 3 / accumulatorBytes;
  int64_t others = nest.count(nest.allAxes() & ~reduced & ~only(axis));
  // A later stage should find the block in L2, and threads need tasks.
  if (hasStages)
    columns = std::min(columns, machine.l2Bytes / 8 / rows);
  int64_t vectors =
      llvm::divideCeilSigned(nest.extents[axis].hint(), plan.lanes);
  if ((hasStages || rows < 4 * leastRowsPerPiece) &&
      isWorthThreads(nest, machine))
    columns = std::min(columns, vectors * plan.lanes * others / 8);
  int64_t blocks = llvm::divideCeilSigned(
      vectors, std::clamp<int64_t>(columns / plan.lanes, 1, vectors));
  plan.block = llvm::divideCeilSigned(vectors, blocks);
  // Sliding windows find their rows in L1.
  bool slides = llvm::any_of(nest.reductions, [&](ReduceOp op) {
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      return !findWindows(nest, operand).empty();
    });
  });
  if (rows <= (hasStages || slides ? mostRowsInStages : 2 * plan.tile) ||
      plan.block == 1) {
    std::tie(plan.block, plan.tile, blocks) = std::tuple(0, 1, vectors);
    plan.keep = hasStages && nest.most(reduced) <= mostRowsInStages;
    plan.prefetch = isLarge && hasStages && rows > mostStreams ? 2 : 0;
  }

  if (llvm::Error error = cutForThreads(nest, machine, plan, blocks * others,
                                        leastRowsPerPiece))
    return error;
  return plan;
}
