//===- Sizes.h - The step that gives a symbol its value ---------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_SIZES_H
#define THUNDERC_KERNEL_SIZES_H

#include "thunderc/Kernel/Ops.h"

#define GET_OP_CLASSES
#include "thunderc/Kernel/Sizes.h.inc"

#endif // THUNDERC_KERNEL_SIZES_H
