//===- Launches.h - The schedules of nests that run as one ------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_GPU_LAUNCHES_H
#define THUNDERC_KERNEL_GPU_LAUNCHES_H

#include "thunderc/Kernel/Machine.h"
#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

/// Any nest that shares a launch can take this many.
constexpr int64_t usualThreads = 256;

/// Those of a launch, or the step itself if it is a nest.
SmallVector<NestOp> nestsOf(Operation *step);

/// Gives a step's nests one size of block, and its products one tile. That is
/// planned for `typical` rows or columns where their number is symbolic.
void scheduleTogether(Operation *step, const Machine &machine,
                      std::optional<int64_t> typical = std::nullopt);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_GPU_LAUNCHES_H
