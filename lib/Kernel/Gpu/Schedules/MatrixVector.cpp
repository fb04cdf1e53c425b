//===- MatrixVector.cpp - GPU products that wait for their matrix ---------===//

#include "Analysis/Shapes.h"
#include "Gpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// In place of `maxFewRows`, where tensor cores could take the matrix as it
/// is.
static constexpr int64_t maxRowsBesideTensorCores = 2;

AxisSet kernel::findFewRows(const Analysis &nest, GpuAttr gpu) {
  if (nest.reductions.empty() || nest.isOrdered() || !nest.hasOneReducedSet())
    return 0;
  auto [rows, columns] = freeAxes(nest, nest.reductions.front());
  if (nest.maxCount(rows) > nest.maxCount(columns))
    std::swap(rows, columns);
  int64_t limit =
      TensorProduct::readyOf(nest, gpu) ? maxRowsBesideTensorCores : maxFewRows;
  bool isConstant = llvm::all_of(listOf(rows), [&](int64_t axis) {
    return nest.extents[axis].isConstant();
  });
  // Each store has to be one row's own.
  bool areApart = llvm::all_of(nest.stores, [&](StoreOp store) {
    return (nest.axesOf(store) & rows) == rows;
  });
  return isConstant && areApart && nest.count(rows) <= limit ? rows : 0;
}

bool kernel::isMatrixVector(const Analysis &nest, const Choice &choice) {
  return isa<GpuRowAttr>(choice.schedule) && !choice.cut && !nest.isCut &&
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

Schedule kernel::planMatrixVector(const Analysis &nest, GpuRowAttr row) {
  constexpr int64_t packedLanes = 8, maxUnroll = 4;
  int64_t axis = row.getAxis(), lanes = row.getLanes(), team = row.getTeam();
  // Beside packed weights, the vector's loads have a short stride. That is no
  // reason to read the matrix a byte at a time.
  bool widens = lanes == 1 && nest.strideOf(matrixOf(nest), axis) == 1 &&
                provablyDivides(packedLanes, nest.extents[axis]);
  // A gate and what it gates still get four steps each under way.
  if (!widens && (lanes == 1 || nest.reductions.size() != 2))
    return row;
  if (widens)
    lanes = packedLanes;
  int64_t steps = nest.count(nest.reducedAxes()) / lanes;
  if (widens)
    team = std::min(team,
                    powerOfTwoAbove(llvm::divideCeilSigned(steps, maxUnroll)));
  return GpuRowAttr::get(
      row.getContext(), axis, lanes, team,
      std::clamp<int64_t>(llvm::divideCeilSigned(steps, team), 1, maxUnroll),
      row.getKeep(), row.getPeel() && !widens, row.getThreads());
}
