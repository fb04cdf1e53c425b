//===- Runs.h - Codes whose sums fit in 16 bits -----------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_RUNS_H
#define THUNDERC_DRIVER_QUANTIZE_RUNS_H

#include "llvm/ADT/ArrayRef.h"

namespace thunderc {

// Kernel/DotInstructions.h says what runs are. These take whole ones.

/// The smallest scale at which the values' runs are light.
float scaleForLightRuns(llvm::ArrayRef<float> values);
/// Undoes what rounding has added to that.
void lightenRuns(llvm::ArrayRef<float> values, float scale,
                 llvm::MutableArrayRef<int8_t> codes);
bool hasLightRuns(llvm::ArrayRef<int8_t> codes);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_RUNS_H
