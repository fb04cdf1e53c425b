//===- SortBlock.h - What the kernels of a sort are written in --*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CUDA_SORTING_SORTBLOCK_H
#define THUNDERC_CODEGEN_CUDA_SORTING_SORTBLOCK_H

#include "Cuda/Sort.h"
#include "Element/Lanes.h"

namespace thunderc::codegen {

/// Scalars that one thread has in registers.
using Registers = SmallVector<Lanes, 0>;

/// Integers in global or shared memory.
struct Array {
  Value base;
  mlir::Type element;

  /// The array that starts at an element of this one.
  Array from(Lanes index) const;
  Lanes load(Lanes index) const;
  void store(Lanes index, Lanes value) const;
  /// Atomically within the block. Returns what was there.
  Lanes add(Lanes index, Lanes value) const;
};

/// The code of one block. Positions within a row and counts are i32.
class SortBlock {
public:
  SortBlock(Builder &b, Device &device, const SortKernel &kernel);

  Lanes number(int64_t value, unsigned bits = 32) const;
  Lanes wide(Lanes value) const { return value.resize(64, /*isSigned=*/false); }
  Lanes narrow(Lanes value) const {
    return value.resize(32, /*isSigned=*/false);
  }

  /// `codegen::choose` and `forRange`, for registers.
  Registers choose(Lanes condition, function_ref<Registers()> ifTrue,
                   function_ref<Registers()> ifFalse) const;
  Registers repeat(Lanes end, const Registers &initial,
                   function_ref<Registers(Lanes, Registers)> body) const;

  /// A new array in shared memory.
  Array shared(unsigned bits, int64_t length);
  void barrier() const { Device::barrier(b); }
  Lanes shuffle(Lanes value, Lanes source) const {
    return value.wrap(Device::shuffle(b, value, source));
  }
  /// The sum of the earlier threads' values. It has a barrier, and needs
  /// another before it runs again.
  Lanes sumBefore(Lanes value);

  /// The thread's entries, of which the k-th is at `placeOf(k)` in the row.
  /// Past the row's end they are all ones, and so come last.
  Registers loadEntries(Lanes row, function_ref<Lanes(int64_t)> placeOf) const;
  Lanes positionOf(Lanes entry) const;
  /// The digit that starts at a bit of the entry.
  Lanes digitOf(Lanes entry, Lanes bit) const;

  /// Where a block is, in a kernel with one for each tile of each row.
  struct Tile {
    Lanes row, index, perRow, start, size;
  };
  Tile findTile() const;

  Builder &b;
  Device &device;
  const SortKernel &kernel;
  mlir::Block &entryBlock;
  /// The bits of an entry that are below its key.
  unsigned positionBits = std::min(kernel.entryBits / 2, 32U);
  int64_t tileSize = kernel.held * gpu_sort::threads;

  Lanes thread, lane, warp, block;
  // As in gpu_sort::Step. `rows` and `stride` are i64.
  Array keys, source, target, order, counts;
  Lanes isFirst, rows, length, count, stride, shift;

private:
  Lanes parameter(size_t offset) const;
  Array array(size_t offset, unsigned bits) const;

  int64_t sharedBytes = 0;
};

/// These take integers to be unsigned.
Lanes isBelow(Lanes a, const Operand &b);
Lanes quotient(Lanes a, const Operand &b);

void emitNetwork(SortBlock &k);
void emitSelect(SortBlock &k);
void emitCountDigits(SortBlock &k);
void emitSumCounts(SortBlock &k);
void emitScatter(SortBlock &k);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_SORTING_SORTBLOCK_H
