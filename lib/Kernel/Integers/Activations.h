//===- Activations.h - Rounding a factor in each call -----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_ACTIVATIONS_H
#define THUNDERC_KERNEL_INTEGERS_ACTIVATIONS_H

#include "Integers/Quantized.h"
#include "Integers/Unfolded.h"

namespace thunderc::kernel {

// An element that is not finite makes its scale not finite, and with it every
// result that shares that scale.

/// To codes from `-highest` to `highest`, with a scale for each `block` of
/// channels.
Quantized roundSymmetrically(prims::Builder &b, prims::DotOp dot,
                             const Unfolded &operand, int64_t block,
                             int64_t highest);
/// To unsigned bytes, with a scale and a zero for each row of channels.
Quantized roundRows(prims::Builder &b, const Unfolded &operand);
/// To unsigned bytes, where 255 stands for the image's gain (see Gains.h).
Quantized roundByGains(prims::Builder &b, const Unfolded &operand, Value gains);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_ACTIVATIONS_H
