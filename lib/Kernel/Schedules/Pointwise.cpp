//===- Pointwise.cpp - No reduction; one pass in memory order -------------===//

#include "Schedules/Schedules.h"

using namespace thunderc;
using namespace thunderc::kernel;

Plan kernel::planPointwise(const Analysis &nest, const Machine &machine) {
  int64_t axis = bestVectorAxis(nest, machine, nest.allAxes());
  return {ScheduleKind::Pointwise, axis, chooseLanes(nest, machine, axis)};
}
