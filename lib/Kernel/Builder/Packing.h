//===- Packing.h - Giving a value a buffer of its own -----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_BUILDER_PACKING_H
#define THUNDERC_KERNEL_BUILDER_PACKING_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::kernel {

class NestBuilder;

struct SlidingAxes;

/// Copies the code for a value of another nest, whose axis k goes to
/// `positions[k]`.
Value inlineValue(NestBuilder &builder, Value value, ArrayRef<Expr> positions);

/// Elements of a buffer, by an index over a nest's axes.
struct Placed {
  Value buffer;
  Expr index;
};

/// A new contiguous buffer whose dimensions are the nest's axes in `order`.
Placed allocateOver(NestOp nest, DType dtype, ArrayRef<int64_t> order);

/// Computes one of a nest's values into such a buffer, in a nest before it.
Placed pack(NestOp nest, Value value, ArrayRef<int64_t> order);

/// Computes a value into a new contiguous buffer of `extents`, with the nest's
/// axes at `positions` of those, and has the nest load it from `place`.
/// Leaves dead ops in the nest, and returns the one that copies.
NestOp replaceByCopy(NestOp nest, Value value, ArrayRef<Expr> extents,
                     ArrayRef<Expr> positions, ArrayRef<Expr> place);

/// The same for a value whose axes are in `order`, but for the taps of its
/// `windows`: it copies the padded image.
void packImage(NestOp nest, Value value, ArrayRef<SlidingAxes> windows,
               ArrayRef<int64_t> order, int64_t slack = 0);

/// A copy's last `run` dimensions take a multiple of so many elements, and
/// `slack` more follow the whole.
struct Gaps {
  size_t run = 1;
  int64_t multiple = 1, slack = 0;
};

/// Makes that copy, and returns a load of it that nothing uses yet.
Value copyImage(NestOp nest, Value value, ArrayRef<SlidingAxes> windows,
                ArrayRef<int64_t> order, Gaps gaps);

/// The axes of a nest with one store, outermost in that store first.
SmallVector<int64_t> inStoreOrder(const Analysis &nest, AxisSet axes);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_BUILDER_PACKING_H
