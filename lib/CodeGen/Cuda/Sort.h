//===- Sort.h - The kernels of a bitonic network ----------------*- C++ -*-===//
//
// Rows are padded to 2^levels positions, in thought only. Level k merges runs
// of 2^k positions, in a pass for each of the bits k down to 0. The runtime's
// Cuda/Sort.cpp launches the passes.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_CUDA_SORT_H
#define THUNDERC_CODEGEN_CUDA_SORT_H

#include "Cuda/Device.h"

namespace thunderc::codegen {

/// A block has a chunk of 2^11 positions, and a thread for each pair of them.
constexpr int64_t sortChunkBits = 11, sortThreads = 1 << (sortChunkBits - 1);

// Each writes the body of a function `(keys, order, rows, length, levels, a,
// b)`, of two pointers and five i64.

/// The passes of the levels from a up to b that stay within a chunk.
void emitSortChunks(Builder &b, Device &device);
/// The pass of level a for bit b.
void emitSortPass(Builder &b, Device &device);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_SORT_H
