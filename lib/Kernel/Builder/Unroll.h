//===- Unroll.h - Spelling out a short axis ---------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_BUILDER_UNROLL_H
#define THUNDERC_KERNEL_BUILDER_UNROLL_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::kernel {

/// A copy of the nest without the axis. A reduction over it combines its
/// positions first, or with `reducesEach`, last.
NestOp unrolled(const Analysis &nest, int64_t axis, bool reducesEach = false);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_BUILDER_UNROLL_H
