//===- Vectors.cpp - Along which axis vectors run, and how wide -----------===//

#include "Cpu/Schedules/Planners.h"

#include "thunderc/Kernel/InterleaveGroups.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Folding a vector into one element takes a shuffle and an operation for each
/// halving, and each waits for the last.
static constexpr double horizontalCost = 24;
/// The rows of a tile are folded together, and none waits for another.
static constexpr double tiledHorizontalCost = 6;
/// How many registers a step takes, by its instructions for one. More would
/// take long to compile.
static constexpr int64_t maxCostForFour = 200, maxCostForTwo = 400;
static constexpr int64_t minTermsOfColumn = 16;
/// The processor itself overlaps steps whose longest chain has fewer
/// instructions. Four registers then only spill.
static constexpr int64_t minChainForFour = 16;
static constexpr int64_t maxWidthForFour = 2, costOfPolynomial = 10;

int64_t kernel::nativeLanes(const Analysis &nest, CpuAttr cpu, int64_t axis) {
  double wide = 0, narrow = 0;
  AxisSet reduced = nest.reducedAxes();
  for (Operation &op : *nest.body) {
    AxisSet axes = isa<ReduceOp>(op) ? nest.allAxes() : nest.axesOf(&op);
    // What is outside a reduction's loop counts for little.
    if (op.getNumResults() == 1 && (contains(axes, axis) || isa<ReduceOp>(op)))
      (info(prims::dtypeOf(op.getResult(0))).bytes == 8 ? wide : narrow) +=
          static_cast<double>(
              costOf(&op) * ((axes & reduced) != 0 ? nest.count(reduced) : 1));
  }
  return cpu.getVectorBytes() / (wide > narrow ? 8 : 4);
}

/// What an access adds to the cost of a vector by not being contiguous.
static int64_t stridedCost(const Analysis &nest, const Access &access,
                           int64_t axis, int64_t lanes) {
  std::optional<int64_t> stride = nest.strideOf(access, axis);
  if (stride && (*stride == 0 || *stride == 1))
    return 0;
  if (!stride || !isShortStride(*stride))
    return lanes * (access.isStore ? 4 : 3);
  if (!access.isStore || *stride < 0)
    return std::abs(*stride);
  // Gaps between the lanes take a mask, or a store for each.
  return denseGroupOf(nest, access, axis).empty() ? lanes * 2 : *stride;
}

double kernel::costAlong(const Analysis &nest, CpuAttr cpu, int64_t axis) {
  int64_t lanes = nativeLanes(nest, cpu, axis);
  int64_t extent = axis < 0 ? 1 : nest.extents[axis].hint();
  double stepsPerPosition =
      static_cast<double>(llvm::divideCeilSigned(extent, lanes)) /
      static_cast<double>(extent);
  // What does not change along the reduced axes is outside their loops.
  AxisSet reduced = nest.reducedAxes();
  auto stepsOver = [&](AxisSet axes) {
    axes = nest.allAxes() & ~((axes & reduced) != 0 ? 0 : reduced);
    return static_cast<double>(nest.count(axes)) *
           (contains(axes, axis) ? stepsPerPosition : 1);
  };

  bool isTiled = axisOfRowTile(nest, cpu, axis) >= 0;
  double cost = 0;
  for (Operation &op : *nest.body) {
    auto reduce = dyn_cast<ReduceOp>(op);
    cost += static_cast<double>(costOf(&op)) *
            stepsOver(reduce ? reduced : nest.axesOf(&op));
    if (reduce && llvm::is_contained(reduce.getAxes(), axis))
      cost += (isTiled ? tiledHorizontalCost : horizontalCost) *
              static_cast<double>(nest.count(nest.axesOf(&op)));
  }
  if (axis >= 0)
    for (const Access &access : nest.accesses)
      cost += static_cast<double>(
                  stridedCost(nest, access, axis, std::min(lanes, extent))) *
              stepsOver(nest.axesOf(access.op));
  return cost;
}

double kernel::costOutsideVectors(const Analysis &nest, int64_t axis) {
  double cost = 0;
  for (Operation &op : *nest.body)
    if (AxisSet axes = nest.axesOf(&op); !contains(axes, axis))
      cost += static_cast<double>(costOf(&op) * nest.count(axes));
  return cost;
}

int64_t kernel::bestVectorAxis(const Analysis &nest, CpuAttr cpu,
                               AxisSet candidates) {
  candidates &= nest.vectorAxes();
  int64_t best = -1;
  double bestCost = 0;
  // The inner axis wins a tie.
  for (int64_t axis : listOf(candidates))
    if (double cost = costAlong(nest, cpu, axis); best < 0 || cost <= bestCost)
      std::tie(best, bestCost) = std::pair(axis, cost);
  return best;
}

static int64_t longestChain(const Analysis &nest, int64_t axis) {
  llvm::DenseMap<Operation *, int64_t> chains;
  int64_t longest = 0;
  for (Operation &op : *nest.body) {
    if (!contains(nest.axesOf(&op), axis))
      continue;
    int64_t before = 0;
    for (Value operand : op.getOperands())
      before = std::max(before, chains.lookup(operand.getDefiningOp()));
    longest = std::max(longest, chains[&op] = before + costOf(&op));
  }
  return longest;
}

bool kernel::hasLongChain(const Analysis &nest, int64_t axis) {
  return longestChain(nest, axis) >= minChainForFour;
}

bool kernel::hasPolynomial(const Analysis &nest) {
  return llvm::any_of(*nest.body, [&](Operation &op) {
    return isPolynomial(&op) && (nest.axesOf(&op) | nest.reducedAxes() |
                                 AxisSet{nest.isCut}) == nest.allAxes();
  });
}

/// Whether most instructions lie off the longest chain. Those hide its latency
/// already, and their values fill the registers. A polynomial hides none.
static bool isWide(const Analysis &nest, int64_t axis) {
  return nest.cost(only(axis)) > maxWidthForFour * longestChain(nest, axis) &&
         llvm::all_of(*nest.body, [](Operation &op) {
           return costOf(&op) < costOfPolynomial;
         });
}

/// Whether more stores go to one set of L1 than it has ways. A line is then
/// evicted between steps, so a step had better write all of it.
static bool storesShareSet(const Analysis &nest) {
  constexpr int64_t ways = 8, wayBytes = 4096;
  return llvm::count_if(nest.accesses, [&](const Access &access) {
           return access.isStore &&
                  access.index().constantTerm() %
                          (wayBytes / access.elementBytes()) ==
                      0;
         }) > ways;
}

int64_t kernel::chooseLanes(const Analysis &nest, CpuAttr cpu, int64_t axis) {
  if (axis < 0)
    return 1;
  int64_t lanes = nativeLanes(nest, cpu, axis);
  int64_t cost = nest.cost(only(axis));
  // What follows a long column's sum takes little of its time.
  if (AxisSet reduced = nest.reducedAxes();
      !contains(reduced, axis) && nest.count(reduced) >= minTermsOfColumn)
    cost = std::max(nest.cost(reduced), cost / 4);
  SmallVector<int64_t> accumulators(1);
  for (ReduceOp reduce : nest.reductions) {
    size_t stage = nest.stageOf(reduce);
    accumulators.resize(std::max(accumulators.size(), stage + 1));
    accumulators[stage] += llvm::divideCeilSigned(
        lanes * info(prims::dtypeOf(reduce)).bytes, cpu.getVectorBytes());
  }
  // Independent registers hide latency: a reduction's, whose every step waits
  // for the last, and a polynomial's. On Zen 3, four are a third faster than
  // two, even where they spill; eight are slower, but on Zen 2 they
  // gain another quarter.
  int64_t registers = cost > maxCostForTwo ? 1 : 2;
  if (cost <= maxCostForFour &&
      *llvm::max_element(accumulators) * 8 <= cpu.getVectorRegisters() &&
      (!nest.reductions.empty() ||
       (hasLongChain(nest, axis) && !isWide(nest, axis) &&
        isWorthThreads(nest, cpu))))
    registers = 4;
  if (registers == 4 && hasPolynomial(nest) &&
      (nest.reductions.empty() ||
       (nest.reductions.size() == 1 && !nest.revisits(nest.reducedAxes()))))
    registers = cpu.getChains();
  // The members of an interleave group are independent already.
  if (llvm::any_of(nest.accesses, [&](const Access &access) {
        return access.isStore && denseGroupOf(nest, access, axis).size() > 1;
      }))
    registers = std::min<int64_t>(registers, 2);
  auto gathers = [&](const Access &access) {
    std::optional<int64_t> stride = nest.strideOf(access, axis);
    return !stride || (*stride != 0 && !isShortStride(*stride));
  };
  // So many results, as a butterfly has, fill the registers by themselves.
  constexpr size_t manyStores = 8;
  if (llvm::any_of(nest.accesses, gathers) || nest.stores.size() >= manyStores)
    registers =
        storesShareSet(nest) ? cacheLineBytes / cpu.getVectorBytes() : 1;
  auto extent = static_cast<uint64_t>(nest.extents[axis].hint());
  return std::min({lanes * registers, maxLanes,
                   static_cast<int64_t>(llvm::bit_ceil(extent))});
}
