//===- Results.h - Where results go -----------------------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CALLING_RESULTS_H
#define THUNDERC_RUNTIME_CALLING_RESULTS_H

#include "Calling/Frame.h"

namespace thunderc::runtime {

/// Zeroes a result, except for the fields that belong to the caller.
inline void reset(thunderc_value &result, int32_t kind) {
  result = {.kind = kind, .name = result.name, .user = result.user};
}
/// The caller's results say which GPU to use if its arguments do not.
thunderc_status locateResults(Frame &frame);
/// Checks the caller's tensor, or else makes one.
thunderc_status bindResult(Frame &frame, size_t slot);
/// For `plan`: gives the results their layouts, and no data. After a failure
/// they are None.
thunderc_status describeResults(Frame &frame);
/// Frees what this call has allocated.
void discardResults(Frame &frame);
/// Frees what the library allocated for `result`, if anything.
void release(thunderc_value &result);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CALLING_RESULTS_H
