//===- Float8.h - 8-bit floats held in f32 ----------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_ELEMENT_FLOAT8_H
#define THUNDERC_CODEGEN_ELEMENT_FLOAT8_H

#include "Element/Lanes.h"

#include "thunderc/Prims/DType.h"

namespace thunderc {

Lanes widenFloat8(Lanes bits, DType dtype);
/// Rounds to the nearest, as eager does.
Lanes narrowFloat8(Lanes x, DType dtype);

} // namespace thunderc

#endif // THUNDERC_CODEGEN_ELEMENT_FLOAT8_H
