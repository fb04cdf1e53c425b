//===- Attention.h - The numbers of an attention step -----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_SCHEDULES_ATTENTION_H
#define THUNDERC_KERNEL_SCHEDULES_ATTENTION_H

#include "thunderc/Kernel/Attention.h"
#include "thunderc/Kernel/Machine.h"

namespace thunderc::kernel {

/// Sets the op's numbers, and gives it scratch memory if it needs some.
/// `sharing` heads have their rows interleaved.
void scheduleAttention(AttentionOp op, int64_t sharing, const Machine &machine);

/// The same for a GPU. It may add a nest before the step.
void scheduleGpuAttention(AttentionOp op);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_SCHEDULES_ATTENTION_H
