//===- Ranges.h - What values an integer tensor can hold --------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_IR_RANGES_H
#define THUNDERC_PRIMS_IR_RANGES_H

#include "thunderc/Prims/Types.h"

namespace thunderc::prims {

/// Bounds on every element, from the few ops before it. The dtype is not u64.
Range rangeOf(Value tensor);

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_IR_RANGES_H
