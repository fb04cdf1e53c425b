//===- RowColumn.cpp - Reductions both along and across the vectors -------===//
//
// This is the gradient of a norm. It runs as the row schedule does, over pieces
// of the rows, and each piece adds up its columns in L1 on the way.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Shapes.h"
#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::createStringError;

/// Fewer rows make the partial results costly. Any machine has the threads for
/// a few pieces. More pieces need four times as many rows each.
static constexpr int64_t minRowsPerPiece = 32, fewPieces = 16;
/// More rows would make an f32 sum of them inaccurate.
static constexpr int64_t maxRowsPerPiece = 256;

llvm::Expected<Choice> kernel::planRowColumn(const Analysis &nest, CpuAttr cpu,
                                             Vectors vectors) {
  llvm::Expected<AxisSet> row = findRowAndColumn(nest, vectors.axis);
  if (!row)
    return row.takeError();
  AxisSet column = nest.allAxes() & ~*row & ~(nest.isCut ? only(0) : 0);
  int64_t accumulatorBytes = 0;
  for (ReduceOp reduce : nest.reductions)
    if (setOf(reduce.getAxes()) == column)
      accumulatorBytes +=
          nest.maxCount(*row) * info(prims::dtypeOf(reduce)).bytes;
  if (accumulatorBytes > 2 * cpu.getL1Bytes())
    return createStringError(
        "the columns' accumulators would not stay in cache");

  llvm::Expected<Choice> rows = planRow(nest, cpu, vectors);
  if (!rows)
    return rows;
  Choice choice{CpuRowColumnAttr::get(
      cpu.getContext(), vectors.axis, vectors.lanes, rows->schedule.getKeep(),
      chooseTaskSteps(nest), rows->schedule.getPrefetch(), 0)};
  int64_t count = nest.count(column);
  int64_t typical = std::max(
      {llvm::divideCeilSigned(count, maxRowsPerPiece),
       std::min(fewPieces, count / minRowsPerPiece),
       std::min(wantedTasks, count / minRowsPerPiece / 4), int64_t{2}});
  if (!nest.isCut)
    choice.cut = {listOf(column).front(),
                  max(typical, ceilDiv(nest.sizeOf(column), maxRowsPerPiece))};
  return choice;
}
