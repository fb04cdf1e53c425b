//===- Elementwise.h - Formulas that these files share ----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_ELEMENTWISE_H
#define THUNDERC_KERNEL_INTEGERS_ELEMENTWISE_H

#include "thunderc/Prims/Builder.h"

namespace thunderc::kernel {

/// function(x, number)
template <typename Number>
Value withNumber(prims::Builder &b, Function function, Value x, Number number) {
  using Wide = std::conditional_t<std::is_integral_v<Number>, int64_t, double>;
  return b.elementwise(function, {x, b.full(prims::sizesOf(x),
                                            prims::dtypeOf(x), Wide{number})});
}

/// Keeps finite values, and turns the others into NaN.
inline Value nanIfInfinite(prims::Builder &b, Value x) {
  return b.elementwise(Function::Add,
                       {x, b.elementwise(Function::Sub, {x, x})});
}

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_ELEMENTWISE_H
