//===- Requirements.cpp - The nests that each shape of loops takes --------===//

#include "IR/Requirements.h"
#include "Analysis/Shapes.h"

using namespace thunderc;
using namespace thunderc::kernel;

static bool isPlainReduction(const Analysis &nest, Schedule schedule) {
  return !nest.reductions.empty() && !nest.isOrdered() &&
         contains(nest.vectorAxes(), schedule.getAxis());
}

Requirement kernel::needPointwise(const Analysis &nest) {
  return {nest.reductions.empty(), "a nest with no reduction"};
}

Requirement kernel::needTranspose(const Analysis &nest, Schedule schedule) {
  return {nest.reductions.empty() && !nest.isOrdered() &&
              schedule.getAxis() >= 0 && schedule.getTileAxis() >= 0 &&
              schedule.getAxis() != schedule.getTileAxis(),
          "independent positions, and two different axes"};
}

Requirement kernel::needRows(const Analysis &nest, Schedule schedule) {
  return {isPlainReduction(nest, schedule) && nest.hasOneReducedSet() &&
              contains(nest.reducedAxes(), schedule.getAxis()),
          "reductions that all run along its axis"};
}

Requirement kernel::needColumns(const Analysis &nest, Schedule schedule) {
  return {isPlainReduction(nest, schedule) && nest.hasOneReducedSet() &&
              !contains(nest.reducedAxes(), schedule.getAxis()),
          "reductions that all run across its axis"};
}

Requirement kernel::needRowsAndColumns(const Analysis &nest,
                                       Schedule schedule) {
  return {isPlainReduction(nest, schedule) && nest.isCut &&
              !nest.hasOneReducedSet() &&
              expectedToOptional(findRowAndColumn(nest, schedule.getAxis())),
          "reductions along rows and along columns, and the columns cut"};
}

Requirement kernel::needScan(const Analysis &nest) {
  return {nest.reductions.size() == 1 &&
              ReduceOp(nest.reductions.front()).getRunning() &&
              llvm::has_single_bit(nest.orderedAxes()),
          "one running reduction"};
}

Requirement kernel::needScatter(const Analysis &nest, Schedule schedule) {
  return {nest.reductions.empty() &&
              !contains(nest.orderedAxes(), schedule.getAxis()),
          "stores alone, and vectors that do not run along their order"};
}
