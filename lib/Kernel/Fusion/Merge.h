//===- Merge.h - One nest from two ------------------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_FUSION_MERGE_H
#define THUNDERC_KERNEL_FUSION_MERGE_H

#include "Scheduling/Scheduler.h"

namespace thunderc::kernel {

/// Puts a nest that does the work of both before `second`, and leaves the two
/// as they are; or says why there is no such nest that is worth having.
llvm::Expected<NestOp> merge(NestOp first, NestOp second,
                             const Scheduler &scheduler);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_FUSION_MERGE_H
