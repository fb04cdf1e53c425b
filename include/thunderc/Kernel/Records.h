//===- Records.h - Stores that fill memory together -------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_RECORDS_H
#define THUNDERC_KERNEL_RECORDS_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::kernel {

/// `first`, and those of the later `stores` that write the elements after its
/// own, in order. If a vector's stride is their number, they are one store.
SmallVector<StoreOp, 4> recordAt(StoreOp first, ArrayRef<StoreOp> stores);
/// The record that a store is part of, if vectors along the axis leave no gap
/// between records; otherwise nothing. A contiguous store is a record alone.
SmallVector<StoreOp, 4> denseRecordOf(const Analysis &nest, const Access &store,
                                      int64_t axis);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_RECORDS_H
