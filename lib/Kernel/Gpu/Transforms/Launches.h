//===- Launches.h - The schedules of nests that run as one ------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_GPU_TRANSFORMS_LAUNCHES_H
#define THUNDERC_KERNEL_GPU_TRANSFORMS_LAUNCHES_H

#include "Gpu/Schedules/Planners.h"

namespace thunderc::kernel {

/// Those of a launch, or the step itself if it is a nest.
SmallVector<NestOp> nestsOf(Operation *step);

/// Gives a step's nests one size of block, and its products one tile. That is
/// planned for `typical` rows or columns where their number is symbolic.
void scheduleTogether(Operation *step, GpuAttr gpu,
                      std::optional<int64_t> typical = std::nullopt);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_GPU_TRANSFORMS_LAUNCHES_H
