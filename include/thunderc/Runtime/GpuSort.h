//===- GpuSort.h - How a GPU sorts ------------------------------*- C++ -*-===//
//
// What the compiler, which writes the kernels, agrees with the runtime, which
// launches them. They work on *entries*: unsigned integers with a key in the
// high bits and its position in the low 32. So entries are unique, and any sort
// of them is stable. A block holds a *tile* of entries in registers.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_GPUSORT_H
#define THUNDERC_RUNTIME_GPUSORT_H

#include <cstdint>

namespace thunderc::gpu_sort {

constexpr int64_t digitBits = 8, numDigits = 1 << digitBits;
/// A block has a thread for each digit.
constexpr int64_t threads = numDigits;

constexpr int64_t entryBytes(int64_t keyBytes) { return keyBytes > 4 ? 16 : 8; }
/// A tile fills 32 KB of shared memory.
constexpr int64_t tileOf(int64_t keyBytes) {
  return (32 << 10) / entryBytes(keyBytes);
}

/// Up to this length a row is sorted even if little of its order is wanted.
constexpr int64_t maxUnselected = 512;
/// A round of selection has to leave at most this share of a tile.
constexpr int64_t minShrinkage = 4;

/// Whether to narrow a row down to its first `count` before sorting those.
constexpr bool selects(int64_t keyBytes, int64_t length, int64_t count) {
  return length > maxUnselected && count <= length / minShrinkage &&
         count <= tileOf(keyBytes) / minShrinkage;
}

/// Up to so many tiles in a row, each adds up the others' counts by itself.
constexpr int64_t maxUnsummedTiles = 16;
/// For more, a block sums the counts of this many digits: a sector's worth.
constexpr int64_t digitsPerSum = 8;

/// The order's buffer goes on past the order, with this many copies of all
/// entries, and then the counts. Entries of 8 bytes use the order as a copy.
constexpr int64_t copiesOf(int64_t keyBytes) { return keyBytes > 4 ? 2 : 1; }
/// A row has 32-bit counts of the digits of each tile, and then their totals.
/// One of more than a tile needs at most 3 KB of them for each tile's entries.
constexpr int64_t countBytesPerEntry = 2;

enum Kernel {
  /// Sorts rows of up to a tile with a bitonic network, and writes the order.
  Network,
  /// Keeps the least `count` entries of each tile, in any order.
  Select,
  /// The three steps of a radix sort's pass. The last pass writes the order.
  CountDigits,
  SumCounts,
  Scatter,
  NumKernels,
};

/// The parameters of every kernel, of 8 bytes each.
struct Step {
  const void *from;
  void *to, *counts;
  /// Whether `from` has keys, and not entries.
  int64_t isFirst;
  int64_t rows, length;
  /// How much of each row's order is wanted, and how far apart its rows are.
  int64_t count, stride;
  /// The place of a pass's digit in the key.
  int64_t shift;
};

} // namespace thunderc::gpu_sort

#endif // THUNDERC_RUNTIME_GPUSORT_H
