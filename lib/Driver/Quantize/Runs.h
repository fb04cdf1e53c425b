//===- Runs.h - Codes whose sums fit in 16 bits -----------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_RUNS_H
#define THUNDERC_DRIVER_QUANTIZE_RUNS_H

#include "llvm/ADT/ArrayRef.h"

namespace thunderc {

// Some CPUs add the products of a short run of codes in 16 bits, as
// Kernel/DotInstructions.h describes. A run is light if that cannot overflow.
// Each function takes a whole number of runs.

/// The smallest scale at which the values' runs are light, before rounding.
float scaleForLightRuns(llvm::ArrayRef<float> values);
/// Moves codes towards 0 wherever rounding has made a run too heavy.
void lightenRuns(llvm::ArrayRef<float> values, float scale,
                 llvm::MutableArrayRef<int8_t> codes);
bool hasLightRuns(llvm::ArrayRef<int8_t> codes);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_RUNS_H
