//===- Attention.h - The attention prim -------------------------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_ATTENTION_H
#define THUNDERC_PRIMS_ATTENTION_H

#include "thunderc/Prims/Ops.h"

#define GET_OP_CLASSES
#include "thunderc/Prims/Attention.h.inc"

namespace thunderc::prims {

/// Whether a GPU's fused kernel takes heads of this size. It copies them 16
/// bytes at a time, and keeps a row's sums in four threads' registers.
inline bool fitsGpuKernel(DType dtype, const Expr &head) {
  Expr bytes = head * info(dtype).bytes;
  return computeType(dtype) == DType::F32 && bytes.isConstant() &&
         provablyDivides(16, bytes) && provablyLessEqual(bytes, 512);
}

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_ATTENTION_H
