//===- Half.h - 16-bit floats held in f32 -----------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_ELEMENT_HALF_H
#define THUNDERC_CODEGEN_ELEMENT_HALF_H

#include "Element/Element.h"

namespace thunderc {

/// The f32 that the i16 `bits` stand for in `half`.
Lanes widenHalf(Lanes bits, DType half);
/// The inverse of widenHalf: `x` is a value of `half`.
Lanes narrowHalf(Lanes x, DType half);
/// The value of `half` nearest to the f32 `x`; ties go to even.
Lanes roundToHalf(Lanes x, DType half, Hints hints);

} // namespace thunderc

#endif // THUNDERC_CODEGEN_ELEMENT_HALF_H
