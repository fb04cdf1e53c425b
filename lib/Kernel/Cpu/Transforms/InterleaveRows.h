//===- Streams.h - Reading a matrix in several places at once ---*- C++ -*-===//

#ifndef THUNDERC_KERNEL_TRANSFORMS_STREAMS_H
#define THUNDERC_KERNEL_TRANSFORMS_STREAMS_H

#include "thunderc/Kernel/Machine.h"
#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

/// If the nest multiplies a few vectors by the rows of a large matrix that
/// cannot be packed, replaces it by one that takes a row from each of a few
/// distant parts together. Returns whether it did.
bool readInStreams(NestOp nest, const Machine &machine,
                   const llvm::DenseSet<Value> &constants);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_TRANSFORMS_STREAMS_H
