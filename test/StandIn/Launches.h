//===- Launches.h - The work of a kernel launch -----------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_LAUNCHES_H
#define THUNDERC_STANDIN_LAUNCHES_H

#include "Driver.h"

namespace standin {

/// What a CUfunction points to.
struct LoadedFunction;

/// Checks a launch and copies its parameters, of which `values` has the
/// addresses. With `startsEarly`, the kernel may start before the one ahead of
/// it in the stream has ended.
Work prepareLaunch(LoadedFunction *function, Dim3 grid, Dim3 block,
                   unsigned sharedBytes, void **values,
                   bool startsEarly = false);

} // namespace standin

#endif // THUNDERC_STANDIN_LAUNCHES_H
