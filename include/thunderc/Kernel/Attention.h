//===- Attention.h - The attention step -------------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_ATTENTION_H
#define THUNDERC_KERNEL_ATTENTION_H

#include "thunderc/Kernel/Ops.h"

#define GET_OP_CLASSES
#include "thunderc/Kernel/Attention.h.inc"

#endif // THUNDERC_KERNEL_ATTENTION_H
