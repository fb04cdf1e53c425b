//===- SplitReduction.h - Cutting a reduction into pieces -------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_SCHEDULING_SPLITREDUCTION_H
#define THUNDERC_KERNEL_SCHEDULING_SPLITREDUCTION_H

#include "Scheduling/Scheduler.h"

namespace thunderc::kernel {

/// Replaces a nest by one that reduces each piece, and one that combines those.
void splitReduction(NestOp nest, const Cut &cut);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_SCHEDULING_SPLITREDUCTION_H
