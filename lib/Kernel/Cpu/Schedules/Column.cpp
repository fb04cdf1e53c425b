//===- Column.cpp - Reductions across the vectors -------------------------===//
//
// A task walks along the rows of a block of columns, a few rows at a time, with
// an accumulator for each column in L1.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Windows.h"
#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Keeps the partial results at a few percent of the input.
static constexpr int64_t minRowsPerPiece = 128;
/// Up to so many rows, one vector of columns goes through all its stages before
/// the next: twice as fast as blocks, for a softmax or a norm across 21 or 96
/// planes. With more, each stage is better off walking along whole rows.
static constexpr int64_t maxRowsInStages = 256;
/// The hardware prefetcher follows about so many rows at once.
static constexpr int64_t maxFollowedRows = 32;
/// The rows between two visits to the accumulators. The prefetcher has to
/// follow each, and at a stride of 4 KB each takes one of L1's ways.
static constexpr int64_t rowsAtOnce = 8, wayBytes = 4096;
/// What a nest with few rows is shared out as.
static constexpr int64_t wantedBlocks = 8;

llvm::Expected<Choice> kernel::planColumn(const Analysis &nest, CpuAttr cpu,
                                          Vectors vectors) {
  auto [axis, lanes] = vectors;
  AxisSet reduced = nest.reducedAxes();
  int64_t rows = nest.count(reduced);
  bool hasStages = nest.revisits(reduced);
  if (hasStages && rows > maxRowsInStages &&
      nest.footprint() > cpu.getL2Bytes())
    return llvm::createStringError("the columns are too long to stay in cache");
  bool isLarge = mayExceed(nest, cpu.getL2Bytes());

  auto accumulatorBytes = static_cast<int64_t>(nest.reductions.size()) * 8;
  int64_t columns = cpu.getL1Bytes() * 2 / 3 / accumulatorBytes;
  int64_t others = nest.count(nest.allAxes() & ~reduced & ~only(axis));
  // A later stage should find the block in L2, and threads need tasks.
  if (hasStages)
    columns = std::min(columns, cpu.getL2Bytes() / 8 / rows);
  int64_t steps = llvm::divideCeilSigned(nest.extents[axis].hint(), lanes);
  if ((hasStages || rows < 4 * minRowsPerPiece) && isWorthThreads(nest, cpu))
    columns = std::min(columns, steps * lanes * others / wantedBlocks);
  int64_t blocks = llvm::divideCeilSigned(
      steps, std::clamp<int64_t>(columns / lanes, 1, steps));
  // Sliding windows find their rows in L1.
  bool slides = llvm::any_of(nest.reductions, [&](ReduceOp op) {
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      return !findWindows(nest, operand).empty();
    });
  });

  if (rows <= (hasStages || slides ? maxRowsInStages : 2 * rowsAtOnce) ||
      blocks == steps) {
    auto schedule = CpuColumnAttr::get(
        cpu.getContext(), axis, lanes,
        /*keep=*/hasStages && nest.maxCount(reduced) <= maxRowsInStages,
        chooseTaskSteps(nest),
        prefetchIf(isLarge && hasStages && rows > maxFollowedRows,
                   CacheLevel::L2),
        0);
    return cutForThreads(nest, cpu, schedule, steps * others, minRowsPerPiece);
  }
  // Neighbouring vectors have totals of their own, which wait for no other.
  int64_t split =
      lanes == 4 * nativeLanes(nest, cpu, axis) && !hasLongChain(nest, axis)
          ? 2
          : 1;
  // Zen 5's prefetcher is slow to pick up so many short rows: half the speed.
  // But Zen 3's L1 has no ways to spare for them, and it is 25% faster left
  // alone.
  auto schedule = CpuBlockedColumnAttr::get(
      cpu.getContext(), axis, lanes / split,
      llvm::divideCeilSigned(steps, blocks) * split, rowsAtOnce,
      prefetchIf(isLarge && cpu.getL1Bytes() > rowsAtOnce * wayBytes,
                 CacheLevel::L2),
      0);
  return cutForThreads(nest, cpu, schedule, blocks * others, minRowsPerPiece);
}
