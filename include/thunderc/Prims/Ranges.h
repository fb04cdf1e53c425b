//===- Ranges.h - What values an integer tensor can hold --------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_RANGES_H
#define THUNDERC_PRIMS_RANGES_H

#include "thunderc/Prims/Types.h"

namespace thunderc::prims {

/// Bounds on the elements, from the few ops that lead to them.
Range rangeOf(Value tensor);
/// All that a bool or an integer dtype can hold.
Range limitsOf(DType dtype);

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_RANGES_H
