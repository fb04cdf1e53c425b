//===- Feedback.h - Compensating for rounding errors ------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_FEEDBACK_H
#define THUNDERC_DRIVER_QUANTIZE_FEEDBACK_H

#include "Quantize/Rounding.h"

namespace thunderc {

/// Chooses the codes again, for the scales that `rounded` has. It rounds one
/// column at a time, and makes up for each error in the columns still to come
/// whose inputs are correlated with it, as in GPTQ (Frantar et al., 2022).
void roundWithFeedback(llvm::ArrayRef<float> matrix, int64_t columns,
                       const Moments &moments, Rounded &rounded);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_FEEDBACK_H
