//===- Activations.h - Rounding a factor in each call -----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_ACTIVATIONS_H
#define THUNDERC_KERNEL_INTEGERS_ACTIVATIONS_H

#include "Integers/Factor.h"

namespace thunderc::kernel {

// A NaN or an infinity makes its scale one too, and so the results that share
// that scale.

/// To codes of at most `highest`, with a scale for each `block` of channels.
Quantized roundSymmetrically(prims::Builder &b, prims::DotOp dot,
                             const Unfolded &operand, int64_t block,
                             int64_t highest);
/// To unsigned bytes, with a scale and a zero for each row of channels.
Quantized roundRows(prims::Builder &b, const Unfolded &operand);
/// To unsigned bytes, of which the largest stands for each image's gain.
Quantized roundByGains(prims::Builder &b, const Unfolded &operand, Value gains);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_ACTIVATIONS_H
