//===- Vectors.cpp - Along which axis vectors run, and how wide -----------===//

#include "Schedules/Schedules.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Folding a vector into one element takes a shuffle and an operation for each
/// halving, and each waits for the last.
static constexpr double horizontalCost = 24;
/// Waking libgomp's spinning threads and waiting for them takes about 1.5 us,
/// which is some 6,000 cycles; sharing pays from about twice that.
static constexpr double leastSharedCost = 16000;

int64_t kernel::nativeLanes(const Analysis &nest, const Machine &machine,
                            int64_t axis) {
  int64_t wide = 0, narrow = 0;
  for (Operation &op : *nest.body)
    if (op.getNumResults() == 1 &&
        (contains(nest.axesOf(&op), axis) || isa<ReduceOp>(op)))
      (info(prims::dtypeOf(op.getResult(0))).bytes == 8 ? wide : narrow) +=
          costOf(&op);
  return machine.vectorBytes / (wide > narrow ? 8 : 4);
}

/// What the accesses that are not contiguous add to the cost of one vector.
static int64_t stridedCost(const Analysis &nest, int64_t axis, int64_t lanes) {
  int64_t cost = 0;
  for (const Access &access : nest.accesses) {
    std::optional<int64_t> stride = nest.strideOf(access, axis);
    if (stride && isShortStride(*stride))
      cost += *stride == 1 ? 0 : std::abs(*stride) * 2;
    else if (stride != 0)
      cost += lanes * (access.isStore ? 3 : 2);
  }
  return cost;
}

double kernel::costAlong(const Analysis &nest, const Machine &machine,
                         int64_t axis) {
  int64_t lanes = nativeLanes(nest, machine, axis);
  int64_t extent = nest.extents[axis].hint();
  int64_t vectors = llvm::divideCeilSigned(extent, lanes);
  int64_t perVector = nest.cost(nest.allAxes()) +
                      stridedCost(nest, axis, std::min(lanes, extent));
  double cost = static_cast<double>(vectors) * static_cast<double>(perVector) /
                static_cast<double>(extent);
  for (ReduceOp reduce : nest.reductions)
    if (AxisSet reduced = setOf(reduce.getAxes()); contains(reduced, axis))
      cost += horizontalCost / static_cast<double>(nest.count(reduced));
  return cost;
}

int64_t kernel::bestVectorAxis(const Analysis &nest, const Machine &machine,
                               AxisSet candidates) {
  if (nest.isCut)
    candidates &= ~only(0);
  int64_t best = -1;
  double bestCost = 0;
  // The inner axis wins a tie.
  for (int64_t axis : listOf(candidates))
    if (double cost = costAlong(nest, machine, axis);
        best < 0 || cost <= bestCost)
      std::tie(best, bestCost) = std::pair(axis, cost);
  return best;
}

int64_t kernel::chooseLanes(const Analysis &nest, const Machine &machine,
                            int64_t axis) {
  if (axis < 0)
    return 1;
  int64_t lanes = nativeLanes(nest, machine, axis);
  int64_t cost = nest.cost(only(axis));
  // Independent registers hide latency: most of all a reduction's, whose every
  // step waits for the last. Long bodies overlap anyway, and would spill.
  int64_t registers = cost > 160 ? 1 : 2;
  auto accumulators = static_cast<int64_t>(nest.reductions.size());
  if (accumulators != 0 && cost <= 64 &&
      accumulators * 4 <= machine.vectorRegisters / 2)
    registers = 4;
  if (stridedCost(nest, axis, lanes) >= lanes ||
      (accumulators == 0 && !isWorthThreads(nest, machine) && cost > 40))
    registers = 1;
  auto extent = static_cast<uint64_t>(nest.extents[axis].hint());
  return std::min(lanes * registers,
                  static_cast<int64_t>(llvm::bit_ceil(extent)));
}

bool kernel::isWorthThreads(const Analysis &nest, const Machine &machine) {
  auto vectors =
      static_cast<double>(nest.count(nest.allAxes())) * 4 / machine.vectorBytes;
  return vectors * static_cast<double>(nest.cost(nest.allAxes())) >=
         leastSharedCost;
}
