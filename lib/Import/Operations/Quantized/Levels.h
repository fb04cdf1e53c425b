//===- Levels.h - What the quantisation operators share ---------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_QUANTIZED_LEVELS_H
#define THUNDERC_IMPORT_OPERATIONS_QUANTIZED_LEVELS_H

#include "Operations/Layers/Layers.h"

#include "thunderc/Prims/Ranges.h"

namespace thunderc::importer {

/// `quant_min` and `quant_max`, which default to the dtype's limits.
inline Range levelsOf(DType dtype, MaybeInt low = {}, MaybeInt high = {}) {
  requireKind(dtype, Integers);
  Range limits = prims::limitsOf(dtype);
  Range levels{low.value_or(limits.min), high.value_or(limits.max)};
  require(levels.isWithin(limits) && levels.min < levels.max,
          "the levels from {0} to {1} do not fit {2}", levels.min, levels.max,
          dtype);
  return levels;
}

inline double stepsIn(Range levels) {
  return static_cast<double>(levels.max) - static_cast<double>(levels.min);
}

inline Tensor clampTo(const Tensor &x, Range levels) {
  return minimum(maximum(x, levels.min), levels.max);
}

/// The lowest and the highest value, with 0 counted among them.
inline std::pair<Tensor, Tensor> spanOver(const Tensor &x,
                                          ArrayRef<int64_t> dims) {
  return {minimum(reduce(Combiner::Min, x, dims, /*keepdim=*/true), 0),
          maximum(amax(x, dims, /*keepdim=*/true), 0)};
}

/// Eager rounds each step of a 16-bit float's arithmetic, but not a number that
/// it multiplies or divides by.
inline Tensor times(const Tensor &a, const Tensor &b) {
  return call("aten.mul", {a, b}).as<Tensor>();
}
inline Tensor over(const Tensor &a, const Tensor &b) {
  return call("aten.div", {a, b}).as<Tensor>();
}

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_QUANTIZED_LEVELS_H
