//===- Approximations.h - The inlined f32 functions -------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_ELEMENT_APPROXIMATIONS_H
#define THUNDERC_CODEGEN_ELEMENT_APPROXIMATIONS_H

#include "Element/Element.h"

namespace thunderc {

/// Emits `function` of the f32 `x` inline, within the error that
/// docs/numerics.md states. Gives nothing if the library is as good.
std::optional<Lanes> approximate(Function function, Lanes x, Hints hints);
/// The same for `pow`. It is computed in f64, so that exact results are exact.
Lanes approximatePower(Lanes base, Lanes exponent);

} // namespace thunderc

#endif // THUNDERC_CODEGEN_ELEMENT_APPROXIMATIONS_H
