//===- Routines.h - What a `call` step can run ------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_ROUTINES_H
#define THUNDERC_KERNEL_ROUTINES_H

#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

/// Writes the first `count` positions of each row's stable order. Both buffers
/// have contiguous rows of `length`: signed keys of any width, and i64. On a
/// GPU, scratch memory may follow the order in its buffer.
struct SortCall {
  static constexpr llvm::StringLiteral callee = "sort";

  explicit SortCall(CallOp op)
      : keys(op.getInputs().front()), order(op.getOutputs().front()),
        length(op.getSizes().front()), count(op.getParameters().front()) {}

  Value keys, order;
  Expr length, count;
};

/// result[b][m][n] = the sum over k of lhs[b][m][k] * rhs[b][k][n], by the
/// target's BLAS. The sizes are b, m, n and k. The parameters are each matrix's
/// three strides and its offset, and last whether TF32 may be used. Operands of
/// 16 bits are summed in f32, and give that or their own dtype.
constexpr llvm::StringLiteral gemmCallee = "gemm";

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_ROUTINES_H
