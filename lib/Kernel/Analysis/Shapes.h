//===- Shapes.h - Kinds of nest that every target knows ---------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_ANALYSIS_SHAPES_H
#define THUNDERC_KERNEL_ANALYSIS_SHAPES_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::kernel {

/// For reductions over two sets of axes: the axes of the rows, which have
/// `axis`, if the others are columns.
llvm::Expected<AxisSet> findRowAndColumn(const Analysis &nest, int64_t axis);

/// For a contraction's reduction, the axes of its result that only one operand
/// depends on: rows for the first, columns for the second.
std::pair<AxisSet, AxisSet> freeAxes(const Analysis &nest, ReduceOp dot);

/// A load that is contiguous along `other`, where stores are along `axis`.
struct Transposition {
  static std::optional<Transposition> of(const Analysis &nest);

  int64_t axis, other;
  const Access *load;
};

/// Whether its stores may be atomic, where positions meet.
bool mayStoreInAnyOrder(const Analysis &nest);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_ANALYSIS_SHAPES_H
