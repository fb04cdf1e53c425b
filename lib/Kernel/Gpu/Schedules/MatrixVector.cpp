//===- MatrixVector.cpp - GPU products that wait for their matrix ---------===//

#include "Gpu/Schedules/MatrixVector.h"

#include "thunderc/Kernel/TensorProduct.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// In place of `mostFewRows`, where tensor cores could take the matrix as it
/// is.
static constexpr int64_t mostRowsBesideTensorCores = 2;

AxisSet kernel::findFewRows(const Analysis &nest, const Machine &machine) {
  if (nest.reductions.empty() || nest.isOrdered() || !hasOneReducedSet(nest))
    return 0;
  auto [rows, columns] = freeAxes(nest, nest.reductions.front());
  if (nest.most(rows) > nest.most(columns))
    std::swap(rows, columns);
  int64_t most = TensorProduct::readyOf(nest, machine)
                     ? mostRowsBesideTensorCores
                     : mostFewRows;
  bool isConstant = llvm::all_of(listOf(rows), [&](int64_t axis) {
    return nest.extents[axis].isConstant();
  });
  // Each store has to be one row's own.
  bool areApart = llvm::all_of(nest.stores, [&](StoreOp store) {
    return (nest.axesOf(store) & rows) == rows;
  });
  return isConstant && areApart && nest.count(rows) <= most ? rows : 0;
}

bool kernel::isMatrixVector(const Analysis &nest, const Plan &plan) {
  return plan.kind == ScheduleKind::Row && plan.pieces == 0 && !nest.isCut &&
         !nest.revisits(nest.reducedAxes()) &&
         llvm::all_of(nest.reductions, [&](ReduceOp dot) {
           auto [rows, columns] = freeAxes(nest, dot);
           return (rows == 0) != (columns == 0) &&
                  (rows | columns) == nest.axesOf(dot.getResult());
         });
}

const Access &kernel::matrixOf(const Analysis &nest) {
  return *std::ranges::max_element(
      nest.accesses, {},
      [&](const Access &access) { return nest.footprint(access); });
}

void kernel::planMatrixVector(const Analysis &nest, Plan &plan) {
  // A gate and what it gates still get four steps each under way.
  if (plan.lanes > 1 && nest.reductions.size() == 2)
    plan.block = std::min<int64_t>(
        4, llvm::divideCeilSigned(nest.count(nest.reducedAxes()) / plan.lanes,
                                  plan.team));
  // Beside packed weights, the vector's loads have a short stride. That is no
  // reason to read the matrix a byte at a time.
  constexpr int64_t lanes = 8, stepsAtOnce = 4;
  if (plan.lanes > 1 || nest.strideOf(matrixOf(nest), plan.axis) != 1 ||
      !provablyDivides(lanes, nest.extents[plan.axis]))
    return;
  int64_t steps = nest.count(nest.reducedAxes()) / lanes;
  plan.lanes = lanes;
  plan.peel = false;
  plan.team = std::min<int64_t>(
      plan.team,
      llvm::bit_ceil<uint64_t>(llvm::divideCeil(steps, stepsAtOnce)));
  plan.block = std::min(stepsAtOnce, llvm::divideCeilSigned(steps, plan.team));
}
