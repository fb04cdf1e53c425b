//===- GpuSchedules.cpp - Verifying a GPU's schedules ---------------------===//

#include "Analysis/Shapes.h"
#include "IR/Requirements.h"

#include "thunderc/Kernel/TensorProduct.h"

using namespace thunderc;
using namespace thunderc::kernel;

static Requirement needTeams(GpuSchedule schedule) {
  int64_t team = schedule.getTeam(), stride = schedule.getTeamStride();
  return {isPowerOf2UpTo(schedule.getThreads(), maxBlockThreads) &&
              schedule.getThreads() >= warpSize &&
              isPowerOf2UpTo(team, maxBlockThreads) &&
              isPowerOf2UpTo(stride, warpSize) &&
              team * stride <= schedule.getThreads(),
          "a block of 32 to 1024 threads and teams within it, all powers of 2"};
}

static Requirement needUnroll(GpuSchedule schedule) {
  return {isWithin(schedule.getUnroll(), 1, 64), "1 to 64 steps at once"};
}

/// Threads that meet at a barrier, and steps that go together, share their
/// code.
static Requirement needWholeVectors(const Analysis &nest, Schedule schedule) {
  return {schedule.getAxis() < 0 ||
              provablyDivides(schedule.getLanes(),
                              nest.extents[schedule.getAxis()]),
          "lanes that divide their axis"};
}

static Requirement needBoundedRow(const Analysis &nest, Schedule schedule) {
  return {!schedule.getKeep() ||
              (!nest.isCut &&
               nest.maxCount(nest.reducedAxes()) <= 64 * maxBlockThreads),
          "a short, whole row to keep"};
}

StringRef GpuPointwiseAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet(
      {needPointwise(nest),
       needTeams(*this),
       needUnroll(*this),
       getUnroll() == 1 ? Requirement(true, "") : needWholeVectors(nest, *this),
       {nest.orderedAxes() == 0 ||
            (getLanes() == 1 && mayStoreInAnyOrder(nest)),
        "stores that cannot meet, or scalar ones that may be atomic"}});
}

StringRef GpuTransposeAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet(
      {needTranspose(nest, *this),
       needTeams(*this),
       {(getSide() == 32 || getSide() == 64) && getThreads() >= getSide(),
        "a side of 32 or 64, and a thread for each column"}});
}

StringRef GpuRowAttr::findUnmet(const Analysis &nest) const {
  bool mayPeel = !getKeep() && getAxis() >= 0 &&
                 nest.reducedAxes() == only(getAxis()) &&
                 llvm::any_of(nest.accesses, [&](const Access &access) {
                   return nest.strideOf(access, getAxis()) == 1;
                 });
  return firstUnmet({needRows(nest, *this), needTeams(*this), needUnroll(*this),
                     needBoundedRow(nest, *this),
                     getPeel()
                         ? Requirement(mayPeel, "one contiguous axis to peel")
                         : needWholeVectors(nest, *this)});
}

StringRef GpuColumnAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet({needColumns(nest, *this), needTeams(*this),
                     needUnroll(*this), needBoundedRow(nest, *this),
                     needWholeVectors(nest, *this)});
}

StringRef GpuRowColumnAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet({needRowsAndColumns(nest, *this), needTeams(*this),
                     needWholeVectors(nest, *this)});
}

StringRef GpuScanAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet(
      {needScan(nest),
       needTeams(*this),
       needUnroll(*this),
       needWholeVectors(nest, *this),
       {getLanes() == 1 || contains(nest.reducedAxes(), getAxis()),
        "vectors along its line, if any"}});
}

StringRef GpuScatterAttr::findUnmet(const Analysis &nest) const {
  return firstUnmet({needScatter(nest, *this), needTeams(*this)});
}

static bool isTileSide(int64_t size) {
  return size >= 16 && isPowerOf2UpTo(size, 256);
}

StringRef GpuTensorCoreAttr::findUnmet(const Analysis &nest) const {
  std::optional<TensorProduct> product =
      TensorProduct::readyOf(nest, gpuOf(nest.op()));
  if (!product)
    return "a product that tensor cores can read";
  int64_t width = getColumns() * std::ssize(product->rights());
  if (!isTileSide(getRows()) || !isTileSide(getColumns()) || !isTileSide(width))
    return "a tile whose sides are powers of 2 from 16 to 256";
  WarpGrid grid(getRows(), width);
  return firstUnmet(
      {{getThreads() == grid.threads() &&
            getColumns() * stepBytes >= grid.threads() * chunkBytes,
        "the threads of its tile's warps, with a chunk of each factor for "
        "each"},
       {isWithin(getStages(), 2, 16) &&
            grid.sharedBytes(getStages()) <= maxSharedBytesOnHopper &&
            grid.sharedBytes(2) <= maxSharedBytes,
        "two stages or more, within a block's shared memory"},
       {getAxis() == product->columns.back() && getLanes() <= 8,
        "up to 8 lanes along its innermost columns"},
       needUnroll(*this),
       needWholeVectors(nest, *this)});
}
