//===- Guard.h - Whether Winograd's errors are harmless ---------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRAD_GUARD_H
#define THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRAD_GUARD_H

#include "Analysis/Windows.h"

#include "thunderc/Kernel/Product.h"

namespace thunderc::kernel::winograd {

/// Adds nests before a convolution, and returns their buffer of one bool. It is
/// true if Winograd's algorithm, on patches of `side` by `side` results, would
/// differ from the direct convolution only as sums in another order do.
Value addGuard(const Product &product, ArrayRef<SlidingAxes> windows,
               int64_t side);

} // namespace thunderc::kernel::winograd

#endif // THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRAD_GUARD_H
