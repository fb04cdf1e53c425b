//===- Plan.cpp - Between a plan and its attribute ------------------------===//

#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

void kernel::setSchedule(NestOp nest, const Plan &plan) {
  nest.setScheduleAttr(ScheduleAttr::get(
      nest.getContext(), plan.kind, plan.axis, plan.lanes, plan.tileAxis,
      plan.tile, plan.block, plan.keep, plan.prefetch, plan.threads, plan.team,
      plan.peel, plan.vectors, plan.depth, plan.pairs, plan.rows, plan.columns,
      plan.stages));
}

Plan kernel::planOf(ScheduleAttr s) {
  return {s.getKind(),    s.getAxis(),       s.getLanes(),     s.getTileAxis(),
          s.getTile(),    s.getBlock(),      s.getKeep() != 0, s.getPrefetch(),
          s.getThreads(), s.getTeam(),       s.getPeel() != 0, s.getVectors(),
          s.getDepth(),   s.getPairs() != 0, s.getRows(),      s.getColumns(),
          s.getStages()};
}
