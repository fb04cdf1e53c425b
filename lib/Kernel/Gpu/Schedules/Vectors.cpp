//===- Vectors.cpp - How a GPU's threads read memory ----------------------===//

#include "Gpu/Schedules/Planners.h"

#include "thunderc/Kernel/Version.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Bounds the code for the steps that go together, in `Analysis::cost`.
static constexpr int64_t maxUnrolledCost = 1500, maxUnroll = 8;

bool kernel::rewritesItsInput(NestOp nest) {
  Effects effects(nest);
  return llvm::any_of(effects.writes, [&](Value buffer) {
    return effects.reads.contains(buffer);
  });
}

int64_t kernel::typicalLength(const Analysis &nest, AxisSet axes) {
  return Version::of(nest.op()).typical.value_or(nest.count(axes));
}

int64_t kernel::powerOfTwoAbove(int64_t value) {
  return static_cast<int64_t>(
      llvm::bit_ceil<uint64_t>(std::max<int64_t>(value, 1)));
}

int64_t kernel::coalescedAxis(const Analysis &nest, AxisSet candidates) {
  int64_t best = -1, bestBytes = 0;
  for (int64_t axis : listOf(candidates & nest.vectorAxes())) {
    int64_t bytes = 0;
    for (const Access &access : nest.accesses)
      if (std::abs(nest.strideOf(access, axis).value_or(0)) == 1)
        bytes += nest.footprint(access);
    if (bytes >= bestBytes)
      std::tie(best, bestBytes) = std::pair(axis, bytes);
  }
  return best;
}

int64_t kernel::alignedLanes(const Analysis &nest, int64_t axis, bool peel) {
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
  int64_t lanes = starts.empty() ? 1 : gpuVectorBytes / narrowest;
  while (lanes > 1 && (lanes > nest.extents[axis].hint() || !isAligned(lanes)))
    lanes /= 2;
  return lanes;
}

int64_t kernel::dividingLanes(const Analysis &nest, int64_t axis) {
  int64_t lanes = std::min<int64_t>(alignedLanes(nest, axis), 8);
  while (lanes > 1 && !provablyDivides(lanes, nest.extents[axis]))
    lanes /= 2;
  return lanes;
}

int64_t kernel::chooseUnroll(const Analysis &nest, int64_t lanes,
                             int64_t bytes) {
  int64_t loaded = 0;
  for (const Access &access : nest.accesses)
    if (!access.isStore)
      loaded += nest.footprint(access);
  int64_t perStep = std::max<int64_t>(
      loaded * lanes / std::max<int64_t>(nest.count(nest.allAxes()), 1), 1);
  int64_t steps =
      std::min<int64_t>(powerOfTwoAbove(bytes / perStep), maxUnroll);
  while (steps > 1 &&
         steps * lanes * nest.cost(nest.allAxes()) > maxUnrolledCost)
    steps /= 2;
  return steps;
}
