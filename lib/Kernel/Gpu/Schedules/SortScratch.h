//===- SortScratch.h - The memory that a GPU's sort works in ----*- C++ -*-===//

#ifndef THUNDERC_KERNEL_TRANSFORMS_SORTSCRATCH_H
#define THUNDERC_KERNEL_TRANSFORMS_SORTSCRATCH_H

#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

/// Lengthens the buffer of the order by what Runtime/GpuSort.h puts behind it,
/// unless each row is sorted in one launch. Constants must be folded by now, or
/// the scratch memory could be stored among the weights.
mlir::LogicalResult addScratch(ArgsortOp op);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_TRANSFORMS_SORTSCRATCH_H
