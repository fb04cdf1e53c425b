//===- Gpu.cpp - The schedules' numbers for a GPU -------------------------===//
//
// Neighbouring threads take neighbouring vectors along one axis. Whether that
// axis is reduced makes the difference between a row and a column.
//
//===----------------------------------------------------------------------===//

#include "Gpu/Schedules/Reduction.h"

#include "thunderc/Kernel/Version.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::createStringError;
using llvm::divideCeilSigned;

static constexpr int64_t warpSize = 32, blockThreads = 256, largestTeam = 1024;
/// About what the largest GPUs run at once: 132 multiprocessors, half full.
static constexpr int64_t wantedThreads = 128 << 10;
/// The elements of a row that one thread keeps in registers.
static constexpr int64_t mostKept = 32;
/// A thread's sum has no second level, so its length is bounded.
static constexpr int64_t mostTerms = 1024;
/// Bounds the code for the steps that go together, in `Analysis::cost`.
static constexpr int64_t mostUnrolledCost = 1500;
/// A window of up to 7 by 7 is straight code, so its thread's loads are shared.
static constexpr int64_t mostWindowSteps = 49;
/// Dependent reductions run apart if their rows could use this many blocks.
static constexpr int64_t leastPiecesOfStages = 4;

Expr kernel::sizeOf(const Analysis &nest, AxisSet axes) {
  Expr size = 1;
  for (int64_t axis : listOf(axes))
    size *= nest.extents[axis];
  return size;
}

bool kernel::rewritesItsInput(NestOp nest) {
  Effects effects(nest);
  return llvm::any_of(effects.writes, [&](Value buffer) {
    return effects.reads.contains(buffer);
  });
}

static NestOp opOf(const Analysis &nest) {
  return cast<NestOp>(nest.body->getParentOp());
}

/// How many positions of the reduced or ordered axes to plan for.
static int64_t typicalLength(const Analysis &nest, AxisSet axes) {
  return Version::of(opOf(nest)).typical.value_or(nest.count(axes));
}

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

/// How many steps a thread takes at once, to have `bytes` on their way.
static int64_t stepsInFlight(const Analysis &nest, int64_t lanes,
                             int64_t bytes) {
  int64_t loaded = 0;
  for (const Access &access : nest.accesses)
    if (!access.isStore)
      loaded += nest.footprint(access);
  int64_t perStep = std::max<int64_t>(
      loaded * lanes / std::max<int64_t>(nest.count(nest.allAxes()), 1), 1);
  int64_t steps = std::min<int64_t>(powerOfTwoAbove(bytes / perStep), 8);
  while (steps > 1 &&
         steps * lanes * nest.cost(nest.allAxes()) > mostUnrolledCost)
    steps /= 2;
  return steps;
}

static Plan planElements(const Analysis &nest, int64_t axis) {
  Plan plan{.kind = ScheduleKind::Pointwise,
            .axis = axis,
            .lanes = alignedLanes(nest, axis),
            .threads = blockThreads};
  // Four stores of 16 bytes side by side run at half the bandwidth.
  for (const Access &access : nest.accesses)
    if (access.isStore)
      plan.lanes = std::min<int64_t>(plan.lanes, Machine::gpuVectorBytes /
                                                     access.elementBytes());
  // Steps go together only as straight code, in which a `cat` reads all sides.
  if (nest.most(nest.allAxes()) / plan.lanes >= 2 * wantedThreads &&
      nest.accesses.size() <= 6 &&
      provablyDivides(plan.lanes, nest.extents[axis]))
    if (int64_t steps =
            std::min(stepsInFlight(nest, plan.lanes, 16), 16 / plan.lanes);
        steps > 1)
      plan.block = steps;
  return plan;
}

static Plan planSquares(const Analysis &nest, int64_t axis, int64_t other) {
  int64_t loads = 0, slotBytes = 4;
  for (const Access &access : nest.accesses)
    if (nest.isTurned(access, axis, other)) {
      ++loads;
      slotBytes = std::max<int64_t>(slotBytes, access.elementBytes());
    }
  // Squares of 64 have to fit in a block's 48 KB, and to fill the GPU.
  bool isLarge =
      loads * slotBytes <= 8 &&
      nest.count(nest.allAxes()) > 16 * wantedThreads &&
      std::min(nest.extents[axis].hint(), nest.extents[other].hint()) >= 128;
  return {.kind = ScheduleKind::Transpose,
          .axis = axis,
          .tileAxis = other,
          .tile = isLarge ? 64 : 32,
          .threads = isLarge ? 2 * blockThreads : blockThreads};
}

static Plan planScan(const Analysis &nest) {
  int64_t along = listOf(nest.reducedAxes()).front();
  int64_t lines =
      std::max<int64_t>(nest.count(nest.allAxes() & ~only(along)), 1);
  Plan plan{.kind = ScheduleKind::Scan,
            .axis = coalescedAxis(nest, nest.allAxes()),
            .block = 16,
            .team = powerOfTwoAbove(wantedThreads / lines)};
  if (plan.axis == along) {
    plan.lanes = std::min<int64_t>(dividingLanes(nest, along), 4);
    // Neighbours with several steps each do not read neighbouring memory.
    plan.block = lines * largestTeam < wantedThreads ? 4 : 1;
    plan.team = std::max(plan.team, warpSize);
  } else {
    plan.tile = std::min(powerOfTwoAbove(lines), warpSize);
  }
  int64_t steps =
      std::max<int64_t>(typicalLength(nest, only(along)) / plan.lanes, 1);
  plan.team = std::min(
      {plan.team, powerOfTwoAbove(steps), largestTeam / 2 / plan.tile});
  plan.block = std::min(plan.block, divideCeilSigned(steps, plan.team));
  plan.threads = std::max(plan.team * plan.tile, blockThreads);
  return plan;
}

/// In order while that leaves threads enough. Past it, as in eager on a GPU,
/// sums are atomic and one of several plain updates wins.
static Plan planScatter(const Analysis &nest) {
  StoreOp store = nest.stores.front();
  bool canRace = !store.getCombiner() ||
                 (store.getCombiner() == Combiner::Sum &&
                  info(prims::dtypeOf(store.getValue())).bytes >= 4);
  AxisSet ordered = nest.orderedAxes(), free = nest.allAxes() & ~ordered;
  if (canRace && typicalLength(nest, ordered) > mostTerms &&
      nest.count(free) < wantedThreads)
    return {.kind = ScheduleKind::Pointwise,
            .axis = coalescedAxis(nest, nest.allAxes()),
            .threads = blockThreads};
  return {.kind = ScheduleKind::Scatter,
          .axis = coalescedAxis(nest, free),
          .threads = blockThreads};
}

static Expr piecesOfRows(const Expr &rows, int64_t team) {
  return max(max(min(floorDiv(rows, 4), wantedThreads / team),
                 floorDiv(rows, mostTerms)),
             2);
}

/// Enough to fill the GPU with threads that have 8 terms each, and to keep
/// their sums short.
static Expr piecesOfTerms(const Expr &terms, const Expr &threads) {
  return max(min(floorDiv(wantedThreads, threads), floorDiv(terms, 8)),
             max(ceilDiv(terms, mostTerms), 1));
}

Expr kernel::countPiecesForGpu(const Analysis &nest, const Plan &plan) {
  if (plan.kind == ScheduleKind::TensorCore)
    return plan.pieces;
  if (plan.kind == ScheduleKind::RowColumn)
    return piecesOfRows(nest.extents[plan.cutAxis], plan.team);
  AxisSet reduced = nest.reducedAxes();
  bool isRow = plan.kind == ScheduleKind::Row;
  Expr steps = floorDiv(sizeOf(nest, reduced), isRow ? plan.lanes : 1);
  Expr teams =
      floorDiv(sizeOf(nest, nest.allAxes() & ~reduced), isRow ? 1 : plan.lanes);
  return piecesOfTerms(ceilDiv(steps, plan.team), max(teams, 1) * plan.team);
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
  int64_t steps = nest.count(*row) / plan.lanes;
  plan.threads = plan.team =
      std::clamp(powerOfTwoAbove(steps / 2), warpSize, blockThreads);
  if (nest.most(*row) * static_cast<int64_t>(nest.reductions.size()) >
      64 * plan.team)
    return createStringError(
        "the columns' accumulators would not stay in registers");
  plan.cutAxis = listOf(column).front();
  if (!nest.isCut)
    plan.pieces = piecesOfRows(nest.count(column), plan.team).hint();
  return plan;
}

/// The threads that share a row of `steps`. With `toFill` of them, the rows
/// would fill the GPU.
static int64_t rowTeam(const Analysis &nest, const Plan &plan, int64_t steps,
                       int64_t toFill) {
  // In a window or a very short row, neighbouring rows share cache lines.
  if (nest.extents[plan.axis].hint() <= 8 && steps <= 64 && toFill == 1)
    return 1;
  // Fewer members have more loads in flight, and less to shuffle.
  int64_t each = plan.lanes > 2 ? 5 : 8, fewest = plan.lanes > 2 ? 4 : 8;
  int64_t team = std::max(powerOfTwoAbove(divideCeilSigned(steps, each)),
                          std::min(powerOfTwoAbove(steps),
                                   std::clamp(toFill, fewest, blockThreads)));
  return std::min(team, nest.revisits(nest.reducedAxes()) ? largestTeam
                                                          : blockThreads);
}

static llvm::Expected<Plan> planReduction(const Analysis &nest, int64_t axis) {
  AxisSet reduced = nest.reducedAxes();
  bool isRow = contains(reduced, axis), hasStages = nest.revisits(reduced);
  Plan plan{.kind = isRow ? ScheduleKind::Row : ScheduleKind::Column,
            .axis = axis,
            .lanes = dividingLanes(nest, axis)};
  int64_t length = typicalLength(nest, reduced);
  bool isSymbolic = !sizeOf(nest, reduced).isConstant();
  bool isLongVersion =
      isSymbolic && Version::of(opOf(nest)).typical > 2 * largestTeam;
  if (isRow && reduced == only(axis) &&
      (isLongVersion ||
       provablyLess((hasStages ? 8 : 2) * largestTeam, nest.extents[axis]))) {
    int64_t lanes =
        std::min<int64_t>(alignedLanes(nest, axis, /*peel=*/true), 8);
    plan.peel = lanes > plan.lanes;
    plan.lanes = std::max(plan.lanes, lanes);
  }
  // A short column is better kept in registers than read in vectors.
  if (!isRow && hasStages && nest.count(reduced) <= mostKept)
    while (nest.count(reduced) * plan.lanes > mostKept)
      plan.lanes /= 2;
  int64_t pieces = nest.isCut ? nest.extents[0].hint() : 1;
  int64_t steps =
      std::max<int64_t>(length / (isRow ? plan.lanes : 1) / pieces, 1);
  int64_t teams = std::max<int64_t>(
      nest.count(nest.allAxes() & ~reduced) / (isRow ? 1 : plan.lanes), 1);
  int64_t toFill = powerOfTwoAbove(wantedThreads / teams);

  if (isRow) {
    // A short row of unknown length gets a small team, as there may be many.
    bool mayBeMany = isSymbolic && !isLongVersion &&
                     nest.most(nest.allAxes() & ~reduced) >= wantedThreads;
    plan.team = rowTeam(nest, plan, steps, mayBeMany ? 1 : toFill);
  } else {
    // Stages cannot be cut, so few columns need narrow, tall blocks.
    bool isTall = hasStages && toFill > blockThreads / warpSize;
    plan.tile =
        std::min(powerOfTwoAbove(teams / pieces), isTall ? 8 : warpSize);
    plan.team = std::min(powerOfTwoAbove(steps / 8),
                         (isTall ? largestTeam : blockThreads) / plan.tile);
    if (steps <= mostTerms)
      plan.team = std::min(plan.team, toFill);
  }
  int64_t terms = divideCeilSigned(steps, plan.team);
  plan.keep = hasStages && !plan.peel && !nest.isCut &&
              terms * plan.lanes <= mostKept &&
              nest.most(reduced) == nest.count(reduced);
  // Kept rows take many registers, which small blocks share out better.
  plan.threads = std::max(plan.team * plan.tile,
                          plan.keep && isRow ? blockThreads / 2 : blockThreads);
  // A multiprocessor may hold just one of the largest teams.
  if (!plan.keep)
    plan.block =
        std::min(terms, stepsInFlight(nest, plan.lanes,
                                      plan.team == largestTeam ? 128 : 64));
  if (plan.team == 1 && !hasStages && nest.reductions.size() > 1 &&
      nest.most(reduced) <= mostWindowSteps)
    plan.block = terms;
  if (nest.isCut)
    return plan;

  int64_t wanted = piecesOfTerms(terms, teams * plan.team).hint();
  if (hasStages) {
    bool isTooLong = terms > mostTerms;
    if (!rewritesItsInput(opOf(nest)))
      wanted = isTooLong || wanted >= leastPiecesOfStages ? wanted : 1;
    else if (isTooLong || wanted > 2 * leastPiecesOfStages)
      return createStringError(
          "dependent reductions over so few rows would leave threads idle");
    else
      wanted = 1;
  }
  if (wanted > 1 || (isLongVersion && !hasStages &&
                     countPiecesForGpu(nest, plan).range().max > 1))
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
    return planSquares(nest, turned->axis, turned->tileAxis);
  return planElements(nest, axis);
}
