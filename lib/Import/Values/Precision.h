//===- Precision.h - How finely a dtype holds numbers -----------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_VALUES_PRECISION_H
#define THUNDERC_IMPORT_VALUES_PRECISION_H

#include "Values/Tensor.h"

#include <cmath>

namespace thunderc::importer {

/// The bits of a float's significand, with the hidden one.
inline int digitsOf(DType dtype) {
  dtype = realType(dtype);
  return dtype == DType::F64   ? 53
         : dtype == DType::F32 ? 24
         : dtype == DType::F16 ? 11
                               : 8;
}

/// The distance from 1 to the next number.
inline double epsilonOf(DType dtype) {
  return std::ldexp(1, 1 - digitsOf(dtype));
}

inline double smallestNormal(DType dtype) {
  return dtype == DType::F64   ? 0x1p-1022
         : dtype == DType::F16 ? 0x1p-14
                               : 0x1p-126;
}

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_VALUES_PRECISION_H
