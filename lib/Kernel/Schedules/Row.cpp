//===- Row.cpp - Reductions along the vectors -----------------------------===//
//
// One thread takes a row through all its stages, so the row comes from memory
// once and from cache afterwards.
//
//===----------------------------------------------------------------------===//

#include "Schedules/Schedules.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// A piece's partial result is a few bytes, so pieces can be short.
static constexpr int64_t leastPerPiece = 4096;

llvm::Expected<Plan> kernel::planRow(const Analysis &nest,
                                     const Machine &machine, int64_t axis) {
  Plan plan{ScheduleKind::Row, axis, chooseLanes(nest, machine, axis)};
  AxisSet row = 0;
  for (ReduceOp reduce : nest.reductions)
    if (contains(setOf(reduce.getAxes()), axis))
      row = setOf(reduce.getAxes());
  int64_t rows = nest.count(nest.allAxes() & ~row);
  bool hasStages = nest.revisits(row);
  int64_t rowBytes = 0;
  for (const Access &access : nest.accesses)
    if (nest.axesOf(access.op) == nest.allAxes())
      rowBytes += nest.count(row) * access.elementBytes();

  plan.keep = hasStages && nest.most(row) * 4 <= machine.l2Bytes / 8;
  // The later stages leave memory idle, and the hardware prefetcher with it.
  if (hasStages && rows > 1 && rowBytes <= machine.l2Bytes / 3 &&
      nest.most(nest.allAxes() & ~row) >
          machine.l2Bytes / std::max<int64_t>(rowBytes, 1))
    plan.prefetch = rowBytes <= machine.l1Bytes / 3 ? 1 : 2;
  if (llvm::Error error =
          cutForThreads(nest, machine, plan, rows, leastPerPiece))
    return error;
  return plan;
}
