//===- Stages.h - The passes that a nest makes over a row -------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_STAGES_H
#define THUNDERC_CODEGEN_LOOPS_STAGES_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::codegen {

/// One loop over the reduced axes.
struct Stage {
  SmallVector<kernel::ReduceOp> reductions;
  SmallVector<kernel::StoreOp> stores;
  /// Values that it saves on the stack for later stages, and those that it
  /// loads from there.
  SmallVector<Value> saves, restores;
  /// A rough count of its instructions for one step.
  int64_t cost = 0;
};

struct Stages {
  /// Which values are saved between stages, and not computed again.
  struct Keeping {
    /// The copies of a value that one row has, and the bytes for all of them.
    int64_t copies = 0, bytes = 0;
    /// A cheaper value is computed again.
    int64_t minCost = 0;
  };

  /// `row` is the reduced axes.
  Stages(const kernel::Analysis &nest, kernel::AxisSet row, Keeping keeping);

  SmallVector<Stage, 3> loops;
  /// What is stored once for each row, after the loops.
  SmallVector<kernel::StoreOp> rowStores;
  /// The stores of reductions over other axes than the row's.
  SmallVector<kernel::StoreOp> columnStores;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_STAGES_H
