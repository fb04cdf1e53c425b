//===- Timing.h - Where compile time goes -----------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_DIAGNOSTICS_TIMING_H
#define THUNDERC_DRIVER_DIAGNOSTICS_TIMING_H

#include "mlir/Support/Timing.h"

namespace thunderc {

/// Does the work as a phase of `parent`. Phases of one name add up, on any
/// thread.
template <typename Work>
auto timed(mlir::Timer parent, const char *name, Work work) {
  mlir::TimingScope phase(parent.nest(name));
  return work();
}

} // namespace thunderc

#endif // THUNDERC_DRIVER_DIAGNOSTICS_TIMING_H
