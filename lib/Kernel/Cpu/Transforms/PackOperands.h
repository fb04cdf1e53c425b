//===- PackOperands.h - Copying a product's operands ------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_CPU_TRANSFORMS_PACKOPERANDS_H
#define THUNDERC_KERNEL_CPU_TRANSFORMS_PACKOPERANDS_H

#include "Cpu/Schedules/Contraction.h"

namespace thunderc::kernel {

/// `packImage` for an operand of a product, as [outer, rows, terms, columns].
void packOperand(NestOp nest, const Product &product, Value value,
                 int64_t slack = 0);

/// Packs the left operand unless it is ready.
void packLeft(NestOp nest, const Tiling &tiling, CpuAttr cpu);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CPU_TRANSFORMS_PACKOPERANDS_H
