//===- Packing.h - Giving a value a buffer of its own -----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_TRANSFORMS_PACKING_H
#define THUNDERC_KERNEL_TRANSFORMS_PACKING_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::kernel {

/// Elements of a buffer, by an index over a nest's axes.
struct Placed {
  Value buffer;
  Expr index;
};

/// A new contiguous buffer whose dimensions are the nest's axes in `order`.
Placed allocateOver(NestOp nest, DType dtype, ArrayRef<int64_t> order);

/// Computes one of a nest's values into such a buffer, in a nest before it.
Placed pack(NestOp nest, Value value, ArrayRef<int64_t> order);

/// The axes of a nest with one store, outermost in that store first.
SmallVector<int64_t> inStoreOrder(const Analysis &nest, AxisSet axes);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_TRANSFORMS_PACKING_H
