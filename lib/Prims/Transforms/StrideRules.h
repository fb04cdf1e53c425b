//===- StrideRules.h - The stride rule of each prim -------------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_TRANSFORMS_STRIDERULES_H
#define THUNDERC_PRIMS_TRANSFORMS_STRIDERULES_H

#include "thunderc/Prims/Types.h"

namespace thunderc::prims {

/// Once strides are propagated.
inline Layout layoutOf(Value tensor) {
  return {sizesOf(tensor), typeOf(tensor).getStrides()};
}

/// The result's strides, if the op shares the memory of its first operand.
/// That depends on the operands' strides, which must be known.
std::optional<Exprs> stridesAsView(Operation *op);

/// The strides that the op's rule gives a copy.
Exprs stridesByRule(Operation *op);

/// The operands whose strides have a say in those of the result.
ValueRange strideSources(Operation *op);

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_TRANSFORMS_STRIDERULES_H
