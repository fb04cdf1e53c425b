//===- Attention.h - The attention prim as a step ---------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_LOWERING_ATTENTION_H
#define THUNDERC_KERNEL_LOWERING_ATTENTION_H

#include "Lowering/Inliner.h"
#include "Scheduling/Scheduler.h"

#include "thunderc/Prims/Attention.h"

namespace thunderc::kernel {

/// Writes the step before `end`, and returns where its result is: in `wanted`,
/// if that has a buffer and suits. Each operand is a view of a stored tensor.
Storage lowerAttention(prims::AttentionOp op, Operation *end,
                       const Storages &storages, Storage wanted,
                       const TargetTraits &traits);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_LOWERING_ATTENTION_H
