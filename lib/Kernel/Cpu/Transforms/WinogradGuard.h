//===- WinogradGuard.h - When a patch is as good as its windows -*- C++ -*-===//

#ifndef THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRADGUARD_H
#define THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRADGUARD_H

#include "Analysis/Windows.h"

#include "thunderc/Kernel/Product.h"

namespace thunderc::kernel {

/// Adds nests before a convolution that find out whether, on patches of `side`
/// by `side` results, it would differ from the direct one only as sums in
/// another order do. Returns their buffer of one bool.
Value guardWinograd(const Product &product, ArrayRef<SlidingAxes> windows,
                    int64_t side);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRADGUARD_H
