//===- RowColumn.cpp - Reductions both along and across the vectors -------===//
//
// This is the gradient of a norm. It runs as the row schedule does, over pieces
// of the rows, and each piece adds up its columns in L1 on the way.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::createStringError;

/// Fewer rows make the partial results costly.
static constexpr int64_t leastRowsPerPiece = 32;
static constexpr int64_t wantedPieces = 16;

llvm::Expected<AxisSet> kernel::findRowAndColumn(const Analysis &nest,
                                                 int64_t axis) {
  AxisSet all = nest.allAxes() & ~(nest.isCut ? only(0) : 0);
  AxisSet row = nest.reducedAxes();
  if (!contains(row, axis))
    row = all & ~row;
  AxisSet column = all & ~row;
  if (!contains(row, axis) || !llvm::has_single_bit(column))
    return createStringError(
        "the reductions do not run along rows and columns");

  llvm::DenseSet<Operation *> afterColumns;
  for (Operation &op : *nest.body) {
    auto reduce = dyn_cast<ReduceOp>(op);
    bool waits = llvm::any_of(op.getOperands(), [&](Value operand) {
      return afterColumns.contains(operand.getDefiningOp());
    });
    if (waits && (reduce || (nest.axesOf(&op) & column) != 0))
      return createStringError("a column's result is needed in the rows");
    if (reduce && setOf(reduce.getAxes()) == column) {
      waits = true;

    } else if (reduce && setOf(reduce.getAxes()) != row) {
      return createStringError("there are reductions over three sets of axes");
    }
    if (waits)
      afterColumns.insert(&op);
    else if (AxisSet axes = nest.axesOf(&op) & all;
             isa<StoreOp>(op) && axes != all && axes != column)
      return createStringError("a store covers neither rows nor elements");
  }
  return row;
}

llvm::Expected<Plan> kernel::planRowColumn(const Analysis &nest,
                                           const Machine &machine,
                                           int64_t axis) {
  llvm::Expected<AxisSet> row = findRowAndColumn(nest, axis);
  if (!row)
    return row.takeError();
  AxisSet column = nest.allAxes() & ~*row & ~(nest.isCut ? only(0) : 0);
  int64_t accumulatorBytes = 0;
  for (ReduceOp reduce : nest.reductions)
    if (setOf(reduce.getAxes()) == column)
      accumulatorBytes += nest.most(*row) * info(prims::dtypeOf(reduce)).bytes;
  if (accumulatorBytes > 2 * machine.l1Bytes)
    return createStringError(
        "the columns' accumulators would not stay in cache");

  llvm::Expected<Plan> plan = planRow(nest, machine, axis);
  if (!plan)
    return plan;
  int64_t rows = nest.count(column);
  plan->kind = ScheduleKind::RowColumn;
  plan->cutAxis = listOf(column).front();
  plan->pieces =
      nest.isCut ? 0
                 : std::max({llvm::divideCeilSigned(rows, mostRowsPerPiece),
                             std::min(wantedPieces, rows / leastRowsPerPiece),
                             int64_t{2}});
  return plan;
}
