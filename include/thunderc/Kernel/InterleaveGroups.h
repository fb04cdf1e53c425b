//===- InterleaveGroups.h - Stores that fill gaps ---------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTERLEAVEGROUPS_H
#define THUNDERC_KERNEL_INTERLEAVEGROUPS_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::kernel {

/// `first`, and those of the later `stores` that write the elements after its
/// own, in order. If a vector's stride is their number, they are one store.
SmallVector<StoreOp, 4> interleaveGroupAt(StoreOp first,
                                          ArrayRef<StoreOp> stores);
/// The group that a store is part of, if vectors along the axis leave no gap
/// between groups; otherwise nothing. A contiguous store is a group alone.
SmallVector<StoreOp, 4> denseGroupOf(const Analysis &nest, const Access &store,
                                     int64_t axis);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTERLEAVEGROUPS_H
