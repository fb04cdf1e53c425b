//===- Reduction.cpp - A GPU's reductions ---------------------------------===//
//
// Neighbouring threads take neighbouring vectors along one axis. Whether that
// axis is reduced makes the difference between a row and a column.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Shapes.h"
#include "Gpu/Schedules/Planners.h"

#include "thunderc/Kernel/Version.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::createStringError;
using llvm::divideCeilSigned;

/// The elements of a row that one thread keeps in registers, and its column
/// sums.
static constexpr int64_t maxKept = 32, maxColumnSums = 64;
/// A window of up to 7 by 7 is straight code, so its thread's loads are shared.
static constexpr int64_t maxWindowSteps = 49;
/// Dependent reductions run apart if their rows could use this many blocks.
static constexpr int64_t minPiecesOfStages = 4;
/// Less work does not repay another thread, or another piece of a norm's rows.
static constexpr int64_t minTermsPerThread = 8, minRowsPerPiece = 4;
/// The bytes that a thread has on their way. A multiprocessor may hold just one
/// of the largest teams, whose threads then need twice as many.
static constexpr int64_t bytesInFlight = 64;

/// A block takes some rows one after another, and each thread keeps its
/// columns' sums.
llvm::Expected<Choice> kernel::planRowColumn(const Analysis &nest, GpuAttr gpu,
                                             int64_t axis) {
  llvm::Expected<AxisSet> row = findRowAndColumn(nest, axis);
  if (!row)
    return row.takeError();
  int64_t lanes = dividingLanes(nest, axis);
  int64_t team = std::clamp(powerOfTwoAbove(nest.count(*row) / lanes / 2),
                            warpSize, usualThreads);
  if (nest.maxCount(*row) * std::ssize(nest.reductions) > maxColumnSums * team)
    return createStringError(
        "the columns' accumulators would not stay in registers");
  Choice choice{GpuRowColumnAttr::get(gpu.getContext(), axis, lanes, team)};
  if (!nest.isCut) {
    int64_t column = listOf(nest.allAxes() & ~*row).front();
    const Expr &rows = nest.extents[column];
    choice.cut = {column, max(max(min(floorDiv(rows, minRowsPerPiece),
                                      gpu.getBusyThreads() / team),
                                  floorDiv(rows, maxTermsPerThread)),
                              2)};
  }
  return choice;
}

/// The threads that share a row of `steps`. With `toFill` of them, the rows
/// would fill the GPU.
static int64_t rowTeam(const Analysis &nest, int64_t axis, int64_t lanes,
                       int64_t steps, int64_t toFill) {
  // In a window or a very short row, neighbouring rows share cache lines.
  constexpr int64_t maxShortExtent = 8, maxShortSteps = 64;
  if (nest.extents[axis].hint() <= maxShortExtent && steps <= maxShortSteps &&
      toFill == 1)
    return 1;
  // Fewer members have more loads in flight, and less to shuffle.
  int64_t stepsEach = lanes > 2 ? 5 : 8, minTeam = lanes > 2 ? 4 : 8;
  int64_t team = std::max(powerOfTwoAbove(divideCeilSigned(steps, stepsEach)),
                          std::min(powerOfTwoAbove(steps),
                                   std::clamp(toFill, minTeam, usualThreads)));
  return std::min(team, nest.revisits(nest.reducedAxes()) ? maxBlockThreads
                                                          : usualThreads);
}

/// Enough to fill the GPU, and to keep the threads' sums short.
static Expr countPieces(const Expr &terms, const Expr &threads, GpuAttr gpu) {
  return max(min(floorDiv(gpu.getBusyThreads(), threads),
                 floorDiv(terms, minTermsPerThread)),
             max(ceilDiv(terms, maxTermsPerThread), 1));
}

llvm::Expected<Choice> kernel::planReduction(const Analysis &nest, GpuAttr gpu,
                                             int64_t axis) {
  AxisSet reduced = nest.reducedAxes(), kept = nest.allAxes() & ~reduced;
  bool isRow = contains(reduced, axis), hasStages = nest.revisits(reduced);
  bool isSymbolic = !nest.sizeOf(reduced).isConstant();
  bool isLongVersion =
      isSymbolic && Version::of(nest.op()).typical > 2 * maxBlockThreads;
  int64_t lanes = dividingLanes(nest, axis);
  bool peel = false;
  if (reduced == only(axis) &&
      (isLongVersion || provablyLess((hasStages ? 8 : 2) * maxBlockThreads,
                                     nest.extents[axis]))) {
    int64_t peeled =
        std::min<int64_t>(alignedLanes(nest, axis, /*peel=*/true), 8);
    peel = peeled > lanes;
    lanes = std::max(lanes, peeled);
  }
  // A short column is better kept in registers than read in vectors.
  if (!isRow && hasStages && nest.count(reduced) <= maxKept)
    while (nest.count(reduced) * lanes > maxKept)
      lanes /= 2;
  int64_t along = isRow ? lanes : 1, across = isRow ? 1 : lanes;
  int64_t pieces = nest.isCut ? nest.extents[0].hint() : 1;
  int64_t steps =
      std::max<int64_t>(typicalLength(nest, reduced) / along / pieces, 1);
  int64_t teams = std::max<int64_t>(nest.count(kept) / across, 1);
  int64_t toFill = powerOfTwoAbove(gpu.getBusyThreads() / teams);

  int64_t team = 1, stride = 1;
  if (isRow) {
    // A short row of unknown length gets a small team, as there may be many.
    bool mayBeMany = isSymbolic && !isLongVersion &&
                     nest.maxCount(kept) >= gpu.getBusyThreads();
    team = rowTeam(nest, axis, lanes, steps, mayBeMany ? 1 : toFill);
  } else {
    // Stages cannot be cut, so few columns need narrow, tall blocks.
    bool isTall = hasStages && toFill > usualThreads / warpSize;
    stride = std::min(powerOfTwoAbove(teams / pieces),
                      isTall ? warpSize / 4 : warpSize);
    team = std::min(powerOfTwoAbove(steps / minTermsPerThread),
                    (isTall ? maxBlockThreads : usualThreads) / stride);
    if (steps <= maxTermsPerThread)
      team = std::min(team, toFill);
  }
  int64_t terms = divideCeilSigned(steps, team), unroll = 1;
  // The registers must hold the longest row, and not just a typical one.
  bool keep =
      hasStages && !peel && !nest.isCut &&
      nest.maxCount(reduced) == nest.count(reduced) &&
      divideCeilSigned(nest.count(reduced) / along, team) * lanes <= maxKept;
  // Kept rows take many registers, which small blocks share out better.
  int64_t threads =
      std::max(team * stride, keep && isRow ? usualThreads / 2 : usualThreads);
  if (!keep)
    unroll = std::min(
        terms, chooseUnroll(nest, lanes,
                            bytesInFlight * (team == maxBlockThreads ? 2 : 1)));
  if (team == 1 && !hasStages && nest.reductions.size() > 1 &&
      nest.maxCount(reduced) <= maxWindowSteps)
    unroll = terms;
  Choice choice{
      isRow ? Schedule(GpuRowAttr::get(gpu.getContext(), axis, lanes, team,
                                       unroll, keep, peel, threads))
            : GpuColumnAttr::get(gpu.getContext(), axis, lanes, team, stride,
                                 unroll, keep, threads)};
  if (nest.isCut)
    return choice;

  int64_t wanted = countPieces(terms, teams * team, gpu).hint();
  if (hasStages) {
    bool isTooLong = terms > maxTermsPerThread,
         mayBeSeparated = !rewritesItsInput(nest.op());
    if (!mayBeSeparated && (isTooLong || wanted > 2 * minPiecesOfStages))
      return createStringError(
          "dependent reductions over so few rows would leave threads idle");
    if (!mayBeSeparated || (!isTooLong && wanted < minPiecesOfStages))
      return choice;
  }
  if (wanted <= 1 && (!isLongVersion || hasStages))
    return choice;
  // With symbolic sizes, each call has its own number.
  Expr count =
      countPieces(ceilDiv(floorDiv(nest.sizeOf(reduced), along), team),
                  max(floorDiv(nest.sizeOf(kept), across), 1) * team, gpu);
  if (wanted > 1 || count.range().max > 1)
    choice.cut = {listOf(reduced).front(), count};
  return choice;
}
