//===- Generator.h - Tensors of random numbers ------------------*- C++ -*-===//
//
// An element is a hash of its position and of a key that each run of a block
// draws anew. So it fuses like any other arithmetic, and can be recomputed.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_OPERATIONS_RANDOM_GENERATOR_H
#define THUNDERC_IMPORT_OPERATIONS_RANDOM_GENERATOR_H

#include "Values/Tensor.h"

namespace thunderc::importer {

/// As u64. Each call of these functions gives other numbers.
Tensor randomBits(ArrayRef<Expr> shape);
/// In [0, 1), with the dtype's digits. Both widen a 16-bit float.
Tensor randomUniform(ArrayRef<Expr> shape, DType dtype);
Tensor randomNormal(ArrayRef<Expr> shape, DType dtype);
/// True with this probability, which broadcasts.
Tensor randomBools(ArrayRef<Expr> shape, const Tensor &probability);
/// In f64, with a mean of 1. It is never 0.
Tensor randomExponential(ArrayRef<Expr> shape);

inline void assertAll(const Tensor &holds, StringRef message) {
  builder().check(holds, FailureKind::Assertion, message);
}

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_RANDOM_GENERATOR_H
