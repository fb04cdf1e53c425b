//===- Targets.h - The module's target --------------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_TARGETS_H
#define THUNDERC_KERNEL_TARGETS_H

#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

constexpr int64_t cacheLineBytes = 64;
/// What a GPU's thread moves at once, if the address is a multiple of it.
constexpr int64_t gpuVectorBytes = 16;

constexpr int64_t warpSize = 32, maxBlockThreads = 1024;

int64_t vectorBytesOf(Isa isa);

constexpr llvm::StringLiteral targetAttrName = "kernel.target";

/// The CpuAttr or GpuAttr of the nearest module, or else the default CPU.
mlir::Attribute targetOf(Operation *op);
/// For code that serves one target. On the other they give a default.
CpuAttr cpuOf(Operation *op);
GpuAttr gpuOf(Operation *op);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_TARGETS_H
