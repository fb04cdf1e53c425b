//===- RunningMean.h - A mean as Welford's algorithm gives it ---*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_REDUCTIONS_RUNNINGMEAN_H
#define THUNDERC_IMPORT_OPERATIONS_REDUCTIONS_RUNNINGMEAN_H

#include "Values/Tensor.h"

namespace thunderc::importer {

/// Turns an infinite mean of `count` values into NaN, unless there is just one.
/// Eager updates a running mean, whose step after an infinity is `inf - inf`.
inline Tensor asRunningMean(const Tensor &mean, const Expr &count) {
  if (mean.is(Complexes))
    return makeComplex(asRunningMean(real(mean), count),
                       asRunningMean(imag(mean), count));
  return where(isfinite(mean) | (Tensor(count) == 1), mean, notANumber);
}

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_REDUCTIONS_RUNNINGMEAN_H
