//===- Pointwise.cpp - No reduction; one pass in memory order -------------===//

#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

Plan kernel::planPointwise(const Analysis &nest, const Machine &machine) {
  int64_t axis = bestVectorAxis(nest, machine, nest.allAxes());
  // The hardware prefetcher stops at every page. From memory, fetching ahead
  // made an optimiser's step 1.4 times as fast; from cache it does nothing.
  return {.kind = ScheduleKind::Pointwise,
          .axis = axis,
          .lanes = chooseLanes(nest, machine, axis),
          .prefetch = mayExceed(nest, machine.streamingBytes)};
}
