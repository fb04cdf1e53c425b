//===- Gpu.cpp - The schedules' numbers for a GPU -------------------------===//
//
// Neighbouring threads take neighbouring vectors along one axis. Whether that
// axis is reduced makes the difference between a row and a column.
//
//===----------------------------------------------------------------------===//

#include "Schedules/Schedules.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::createStringError;
using llvm::divideCeilSigned;

static constexpr int64_t warpSize = 32, blockThreads = 256, largestTeam = 512;
/// About what the largest GPUs run at once: 132 multiprocessors, half full.
static constexpr int64_t wantedThreads = 128 << 10;
/// The steps of a row that one thread keeps in registers.
static constexpr int64_t mostKeptSteps = 8;
/// A thread's sum has no second level, so its length is bounded.
static constexpr int64_t mostTerms = 1024;

static int64_t powerOfTwoAbove(int64_t value) {
  return static_cast<int64_t>(
      llvm::bit_ceil<uint64_t>(std::max<int64_t>(value, 1)));
}

/// The axis along which most bytes are contiguous.
static int64_t coalescedAxis(const Analysis &nest, AxisSet candidates) {
  int64_t best = -1, bestBytes = 0;
  for (int64_t axis : listOf(candidates & vectorCandidates(nest))) {
    int64_t bytes = 0;
    for (const Access &access : nest.accesses)
      if (std::abs(nest.strideOf(access, axis).value_or(0)) == 1)
        bytes += nest.footprint(access);
    if (bytes >= bestBytes)
      std::tie(best, bestBytes) = std::pair(axis, bytes);
  }
  return best;
}

/// The most lanes, up to 16 bytes of the narrowest dtype, for which every
/// vector is aligned. With `peel`, it is enough that all are equally far off.
static int64_t alignedLanes(const Analysis &nest, int64_t axis,
                            bool peel = false) {
  if (axis < 0)
    return 1;
  Exprs rowStart = axesOf(nest.extents), starts;
  rowStart[axis] = 0;
  int64_t narrowest = 8;
  for (const Access &access : nest.accesses) {
    std::optional<int64_t> stride = nest.strideOf(access, axis);
    if (stride == 0)
      continue;
    if (stride != 1 || (peel && !IndexedOp(access.op).getPositions().empty()))
      return 1;
    narrowest = std::min<int64_t>(narrowest, access.elementBytes());
    starts.push_back(access.index().substituteAxes(rowStart));
  }
  auto isAligned = [&](int64_t lanes) {
    return llvm::all_of(starts, [&](const Expr &start) {
      return provablyDivides(lanes, start - (peel ? starts.front() : 0));
    });
  };
  int64_t lanes = starts.empty() ? 1 : Machine::gpuVectorBytes / narrowest;
  while (lanes > 1 && (lanes > nest.extents[axis].hint() || !isAligned(lanes)))
    lanes /= 2;
  return lanes;
}

/// Threads that meet at a barrier cannot have a short last vector.
static int64_t dividingLanes(const Analysis &nest, int64_t axis) {
  int64_t lanes = std::min<int64_t>(alignedLanes(nest, axis), 8);
  while (lanes > 1 && !provablyDivides(lanes, nest.extents[axis]))
    lanes /= 2;
  return lanes;
}

static Plan planScan(const Analysis &nest) {
  int64_t along = listOf(nest.reducedAxes()).front();
  int64_t axis = coalescedAxis(nest, nest.allAxes());
  int64_t length = nest.extents[along].hint();
  if (length >= warpSize &&
      (axis == along || nest.count(nest.allAxes()) / length < 1024))
    return {.kind = ScheduleKind::Scan, .threads = warpSize, .team = warpSize};
  return {.kind = ScheduleKind::Scan,
          .axis = axis == along ? -1 : axis,
          .threads = blockThreads};
}

/// In order while that leaves threads enough. Past it, as in eager on a GPU,
/// sums are atomic and one of several plain updates wins.
static Plan planScatter(const Analysis &nest) {
  StoreOp store = nest.stores.front();
  bool canRace = !store.getCombiner() ||
                 (store.getCombiner() == Combiner::Sum &&
                  info(prims::dtypeOf(store.getValue())).bytes >= 4);
  AxisSet ordered = nest.orderedAxes(), free = nest.allAxes() & ~ordered;
  if (canRace && nest.count(ordered) > mostTerms &&
      nest.count(free) < wantedThreads)
    return {.kind = ScheduleKind::Pointwise,
            .axis = coalescedAxis(nest, nest.allAxes()),
            .threads = blockThreads};
  return {.kind = ScheduleKind::Scatter,
          .axis = coalescedAxis(nest, free),
          .threads = blockThreads};
}

/// A block takes some rows in turn, and each thread keeps its columns' sums.
static llvm::Expected<Plan> planRowsAndColumns(const Analysis &nest,
                                               int64_t axis) {
  llvm::Expected<AxisSet> row = findRowAndColumn(nest, axis);
  if (!row)
    return row.takeError();
  AxisSet column = nest.allAxes() & ~*row & ~(nest.isCut ? only(0) : 0);
  Plan plan{.kind = ScheduleKind::RowColumn,
            .axis = axis,
            .lanes = dividingLanes(nest, axis),
            .keep = true};
  int64_t steps = nest.count(*row) / plan.lanes, rows = nest.count(column);
  plan.threads = plan.team =
      std::clamp(powerOfTwoAbove(steps), warpSize, blockThreads);
  if (nest.most(*row) * static_cast<int64_t>(nest.reductions.size()) >
      64 * plan.team)
    return createStringError(
        "the columns' accumulators would not stay in registers");
  plan.cutAxis = listOf(column).front();
  if (!nest.isCut)
    plan.pieces = std::max({std::min(rows / 8, wantedThreads / plan.team),
                            rows / mostTerms, int64_t{2}});
  return plan;
}

static llvm::Expected<Plan> planReduction(const Analysis &nest, int64_t axis) {
  AxisSet reduced = nest.reducedAxes();
  bool isRow = contains(reduced, axis), hasStages = nest.revisits(reduced);
  Plan plan{.kind = isRow ? ScheduleKind::Row : ScheduleKind::Column,
            .axis = axis,
            .lanes = dividingLanes(nest, axis)};
  if (isRow && reduced == only(axis) &&
      provablyLess(mostKeptSteps * largestTeam, nest.extents[axis])) {
    int64_t lanes =
        std::min<int64_t>(alignedLanes(nest, axis, /*peel=*/true), 8);
    plan.peel = lanes > plan.lanes;
    plan.lanes = std::max(plan.lanes, lanes);
  }
  int64_t pieces = nest.isCut ? nest.extents[0].hint() : 1;
  int64_t steps = nest.count(reduced) / (isRow ? plan.lanes : 1) / pieces;
  int64_t teams =
      nest.count(nest.allAxes() & ~reduced) / (isRow ? 1 : plan.lanes);

  if (isRow) {
    plan.team =
        std::clamp(powerOfTwoAbove(steps / 4),
                   std::min(powerOfTwoAbove(steps), warpSize), largestTeam);
  } else {
    plan.tile = std::min(powerOfTwoAbove(teams / pieces), warpSize);
    plan.team = std::min(powerOfTwoAbove(steps / 8), blockThreads / plan.tile);
    if (steps <= mostTerms)
      plan.team = std::min(plan.team, powerOfTwoAbove(wantedThreads / teams));
  }
  plan.threads = std::max(plan.team, blockThreads);
  int64_t terms = divideCeilSigned(steps, plan.team);
  plan.keep = hasStages && !plan.peel && terms <= mostKeptSteps &&
              nest.most(reduced) == nest.count(reduced);

  int64_t wanted =
      std::max(std::min(wantedThreads / (teams * plan.team), terms / 8),
               divideCeilSigned(terms, mostTerms));
  if (hasStages && (terms > mostTerms || wanted > 16))
    return createStringError(
        "dependent reductions over so few rows would leave threads idle");
  if (!hasStages && !nest.isCut && wanted > 1)
    std::tie(plan.cutAxis, plan.pieces) =
        std::pair(listOf(reduced).front(), wanted);
  return plan;
}

llvm::Expected<Plan> kernel::planForGpu(const Analysis &nest,
                                        const Machine &machine) {
  if (nest.isOrdered())
    return nest.reductions.empty() ? planScatter(nest) : planScan(nest);
  int64_t axis = coalescedAxis(nest, nest.allAxes());
  if (!nest.reductions.empty())
    return hasOneReducedSet(nest) ? planReduction(nest, axis)
                                  : planRowsAndColumns(nest, axis);
  if (std::optional<Plan> turned = planTranspose(nest, machine))
    return Plan{.kind = ScheduleKind::Transpose,
                .axis = turned->axis,
                .tileAxis = turned->tileAxis,
                .threads = blockThreads};
  return Plan{.kind = ScheduleKind::Pointwise,
              .axis = axis,
              .lanes = alignedLanes(nest, axis),
              .threads = blockThreads};
}
