//===- Calibrated.h - What calibration tells multiply-integers --*- C++ -*-===//

#ifndef THUNDERC_KERNEL_CALIBRATED_H
#define THUNDERC_KERNEL_CALIBRATED_H

#include "llvm/ADT/StringRef.h"

namespace thunderc::kernel {

/// A unit attribute of a `quantized` convolution: its image is never negative,
/// and was at most 1 on the samples.
constexpr llvm::StringLiteral calibratedAttrName = "kernel.calibrated";
/// A unit attribute of a weight of codes: its products are accurate enough with
/// each row of their inputs in unsigned bytes.
constexpr llvm::StringLiteral forBytesAttrName = "kernel.for_bytes";
/// A unit attribute of a weight of codes: along its last dimension, all the
/// runs are light (see DotInstructions.h).
constexpr llvm::StringLiteral lightRunsAttrName = "kernel.light_runs";

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CALIBRATED_H
