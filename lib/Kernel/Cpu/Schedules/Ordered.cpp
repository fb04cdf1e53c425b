//===- Ordered.cpp - Scans and scatters -----------------------------------===//
//
// Both have axes that must run in order. Threads and vectors take the others.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// A step of a scan waits for the last, however little else it does.
static constexpr double minScalarStepCost = 12;
/// A vector's prefixes take a shuffle and an operation for each doubling.
static constexpr double prefixCost = 16;
/// A product of four f32 neither overflows nor underflows in f64.
static constexpr int64_t prefixLanes = 8, productLanes = 4;
/// A scatter's tasks are few and wide, since each reads all the indices again.
static constexpr int64_t scatterTasks = 8;

bool kernel::mayReorder(const Analysis &nest, int64_t axis) {
  Value term = ReduceOp(nest.reductions.front()).getValue();
  return nest.extents[axis].hint() >= prefixLanes &&
         (prims::dtypeOf(term) != DType::F64 ||
          llvm::all_of(nest.stores, [](StoreOp store) {
            return prims::dtypeOf(store.getValue()) != DType::F64;
          }));
}

static CpuScatterAttr planScatter(const Analysis &nest, CpuAttr cpu,
                                  Vectors vectors) {
  // Each owner looks at every index, which a row has to be long enough to hide.
  constexpr int64_t minOwnedRow = 32;
  // Threads that write to narrower blocks of one row fight over its cache
  // lines.
  constexpr int64_t minBlock = 256;
  constexpr int64_t maxRegistersInStep = 8;
  auto [axis, lanes] = vectors;
  int64_t tasks = scatterTasks, owners = 1;
  if (findScatteredRow(nest)) {
    int64_t row = nest.extents.back().hint();
    if (!nest.extents.back().isConstant() || row < minBlock * scatterTasks) {
      tasks = 1;
      if (row >= minOwnedRow && isWorthThreads(nest, cpu))
        owners = row < minBlock ? wantedTasks / 4 : wantedTasks;
    }
    if (axis >= 0 && nest.extents[axis].isConstant() &&
        !hasLongChain(nest, axis) &&
        row <= maxRegistersInStep * nativeLanes(nest, cpu, axis))
      lanes = static_cast<int64_t>(llvm::bit_ceil<uint64_t>(row));
  }
  return CpuScatterAttr::get(cpu.getContext(), axis, lanes, tasks, owners,
                             CacheLevel::None, 0);
}

static double costAlongScan(const Analysis &nest, int64_t axis) {
  double cost = static_cast<double>(nest.cost(only(axis))) * 2 + prefixCost;
  for (const Access &access : nest.accesses)
    if (std::abs(nest.strideOf(access, axis).value_or(2)) > 1)
      cost += 3 * prefixLanes;
  return cost / prefixLanes * static_cast<double>(nest.count(nest.allAxes()));
}

/// Each step waits for the last one's total, so wider steps are faster. Sums of
/// floats are in f64, and fill a register with `prefixLanes`.
static int64_t lanesAlongScan(const Analysis &nest, CpuAttr cpu,
                              ReduceOp scan) {
  if (scan.getCombiner() == Combiner::Prod)
    return productLanes;
  int64_t along = scan.getAxes().front(),
          native = nativeLanes(nest, cpu, along);
  bool isWide = scan.getCombiner() != Combiner::Sum &&
                nest.extents[along].hint() >= 4 * native;
  return isWide ? std::max(native, prefixLanes) : prefixLanes;
}

Choice kernel::planOrdered(const Analysis &nest, CpuAttr cpu) {
  int64_t axis =
      bestVectorAxis(nest, cpu, nest.allAxes() & ~nest.orderedAxes());
  // Where every lane needs a load and a store of its own, scalars are as fast.
  double scalarCost = costAlong(nest, cpu, -1),
         cost = costAlong(nest, cpu, axis);
  if (cost >= scalarCost) {
    axis = -1;
    cost = std::max(scalarCost,
                    minScalarStepCost *
                        static_cast<double>(nest.count(nest.allAxes())));
  }
  int64_t lanes = chooseLanes(nest, cpu, axis), steps = chooseTaskSteps(nest);
  mlir::MLIRContext *context = cpu.getContext();
  if (nest.orderedAxes() == 0)
    return {CpuPointwiseAttr::get(context, axis, lanes, steps, CacheLevel::None,
                                  0)};
  if (nest.reductions.empty())
    return {planScatter(nest, cpu, {axis, lanes})};

  ReduceOp scan = nest.reductions.front();
  int64_t along = scan.getAxes().front();
  if (mayReorder(nest, along) && costAlongScan(nest, along) < cost)
    return {CpuScanAttr::get(context, along, lanesAlongScan(nest, cpu, scan),
                             steps, CacheLevel::None, 0)};
  // No hardware prefetcher follows a walk down the columns. Ours gains a fifth.
  return {CpuScanAttr::get(
      context, axis, lanes, steps,
      prefetchIf(axis >= 0 && mayExceed(nest, cpu.getL2Bytes()),
                 CacheLevel::L1),
      0)};
}
