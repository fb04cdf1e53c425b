//===- Stages.h - The passes that a nest makes over a row -------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CPU_STAGES_H
#define THUNDERC_CODEGEN_CPU_STAGES_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::cpu {

/// One loop over the reduced axes.
struct Stage {
  SmallVector<kernel::ReduceOp> reductions;
  SmallVector<kernel::StoreOp> stores;
  /// Values that it puts aside for later stages, and those that it takes up.
  SmallVector<Value> saves, restores;
  /// A rough count of its instructions for one step.
  int64_t cost = 0;
};

struct Stages {
  /// `row` is the reduced axes. A kept value takes `bytesPerKeptByte` times its
  /// size on the stack; with 0, none is kept.
  Stages(const kernel::Analysis &nest, kernel::AxisSet row,
         int64_t bytesPerKeptByte = 0);

  SmallVector<Stage, 3> loops;
  /// What is stored once for each row, after the loops.
  SmallVector<kernel::StoreOp> rowStores;
  /// The stores of reductions over other axes than the row's.
  SmallVector<kernel::StoreOp> columnStores;
};

} // namespace thunderc::cpu

#endif // THUNDERC_CODEGEN_CPU_STAGES_H
