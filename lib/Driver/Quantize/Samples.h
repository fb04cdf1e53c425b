//===- Samples.h - The calls that a calibration file describes --*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_SAMPLES_H
#define THUNDERC_DRIVER_QUANTIZE_SAMPLES_H

#include "Quantize/SideProgram.h"

namespace thunderc {

/// Calls the program for each sample, in the order of their names. A tensor
/// `SAMPLE.ARGUMENT` belongs to `SAMPLE`, and an argument that a sample lacks
/// is looked for in `weights`. `visit` gets the entry's number and each result.
llvm::Error
runSamples(const SideProgram &program, const WeightFile &samples,
           ArrayRef<WeightFile> weights,
           function_ref<void(size_t, size_t, ArrayRef<float>)> visit);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_SAMPLES_H
