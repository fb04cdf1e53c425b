//===- Ordered.cpp - Scans and scatters -----------------------------------===//
//
// Both have axes that must run in order. Threads and vectors take the others.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// A step of a scan waits for the last, however little else it does.
static constexpr double leastScalarStepCost = 12;
/// A vector's prefixes take a shuffle and an operation for each doubling.
static constexpr double prefixCost = 16;
/// A product of four f32 neither overflows nor underflows in f64.
static constexpr int64_t prefixLanes = 8, productLanes = 4;

/// Whether vectors may run along a scan, which combines its terms in another
/// order. That is harmless where the running value has digits to spare.
static bool mayReorder(const Analysis &nest, int64_t axis) {
  Value term = ReduceOp(nest.reductions.front()).getValue();
  return nest.extents[axis].hint() >= prefixLanes &&
         (prims::dtypeOf(term) != DType::F64 ||
          llvm::all_of(nest.stores, [](StoreOp store) {
            return prims::dtypeOf(store.getValue()) != DType::F64;
          }));
}

static double costAlongScan(const Analysis &nest, int64_t axis) {
  double cost = static_cast<double>(nest.cost(only(axis))) * 2 + prefixCost;
  for (const Access &access : nest.accesses)
    if (std::abs(nest.strideOf(access, axis).value_or(2)) > 1)
      cost += 3 * prefixLanes;
  return cost / prefixLanes * static_cast<double>(nest.count(nest.allAxes()));
}

Plan kernel::planOrdered(const Analysis &nest, const Machine &machine) {
  Plan plan{nest.reductions.empty() ? ScheduleKind::Scatter
                                    : ScheduleKind::Scan};
  int64_t axis =
      bestVectorAxis(nest, machine, nest.allAxes() & ~nest.orderedAxes());
  // Where every lane needs a load and a store of its own, scalars are as fast.
  double scalarCost = costAlong(nest, machine, -1);
  double cost = std::min(scalarCost, costAlong(nest, machine, axis));
  if (cost < scalarCost) {
    plan.axis = axis;
    plan.lanes = chooseLanes(nest, machine, axis);
  } else {
    cost = std::max(cost, leastScalarStepCost *
                              static_cast<double>(nest.count(nest.allAxes())));
  }
  if (AxisSet along = nest.reducedAxes(); along != 0)
    if (axis = listOf(along).front();
        mayReorder(nest, axis) && costAlongScan(nest, axis) < cost)
      std::tie(plan.axis, plan.lanes) =
          std::pair(axis, ReduceOp(nest.reductions.front()).getCombiner() ==
                                  Combiner::Prod
                              ? productLanes
                              : prefixLanes);
  // No hardware prefetcher follows a walk down the columns. Ours gains a fifth.
  if (plan.kind == ScheduleKind::Scan && plan.axis >= 0 &&
      !contains(nest.reducedAxes(), plan.axis) &&
      mayExceed(nest, machine.l2Bytes))
    plan.prefetch = 1;
  return plan;
}
