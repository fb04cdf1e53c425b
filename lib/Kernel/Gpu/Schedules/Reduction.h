//===- Gpu.h - A GPU's plans at the sizes of each call ----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_SCHEDULES_GPU_H
#define THUNDERC_KERNEL_SCHEDULES_GPU_H

#include "Cpu/Schedules/Planners.h"

namespace thunderc::kernel {

/// The product of some extents.
Expr sizeOf(const Analysis &nest, AxisSet axes);

/// Whether the nest reads a buffer that it writes.
bool rewritesItsInput(NestOp nest);

/// For a plan that cuts the nest, the pieces that each call needs.
Expr countPiecesForGpu(const Analysis &nest, const Plan &plan);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_SCHEDULES_GPU_H
