//===- Ordered.cpp - Scans and scatters -----------------------------------===//
//
// Both have axes that must run in order. Threads and vectors take the others.
//
//===----------------------------------------------------------------------===//

#include "Schedules/Schedules.h"

using namespace thunderc;
using namespace thunderc::kernel;

Plan kernel::planOrdered(const Analysis &nest, const Machine &machine) {
  Plan plan{nest.reductions.empty() ? ScheduleKind::Scatter
                                    : ScheduleKind::Scan};
  int64_t axis =
      bestVectorAxis(nest, machine, nest.allAxes() & ~nest.orderedAxes());
  // Where every lane needs a load and a store of its own, scalars are as fast.
  if (axis >= 0 &&
      costAlong(nest, machine, axis) < costAlong(nest, machine, -1)) {
    plan.axis = axis;
    plan.lanes = chooseLanes(nest, machine, axis);
  }
  return plan;
}
