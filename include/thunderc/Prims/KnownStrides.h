//===- KnownStrides.h - Strides while a program is built --------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_KNOWNSTRIDES_H
#define THUNDERC_PRIMS_KNOWNSTRIDES_H

#include "thunderc/Prims/Types.h"

namespace thunderc::prims {

/// What propagate-strides will give a tensor, unless that depends on a loop or
/// a branch. The strides that it works out stay in the types.
std::optional<Exprs> knownStrides(Value tensor);

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_KNOWNSTRIDES_H
