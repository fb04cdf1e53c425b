//===- Structure.h - Recognising equal steps --------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_STRUCTURE_H
#define THUNDERC_KERNEL_STRUCTURE_H

#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

/// Those that a step reads, then those that it only writes.
SmallVector<Value> buffersOf(Operation *step);

/// Equal for steps that differ only in which `buffers` they are given.
std::vector<uintptr_t> structureOf(Operation *step, ArrayRef<Value> buffers);
/// The same as a hash, which holds from one compilation to the next.
std::string fingerprintOf(Operation *step);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_STRUCTURE_H
