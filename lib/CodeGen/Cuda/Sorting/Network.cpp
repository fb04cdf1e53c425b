//===- Network.cpp - A bitonic network for short rows ---------------------===//
//
// A row is padded to a power of two, and shared by a team of threads, each with
// consecutive places. A thread first sorts its own entries. Then each level
// merges pairs of runs: its first pass mirrors the upper run, which spares the
// others a direction. Far passes go through shared memory, nearer ones through
// shuffles, and the last few stay within the thread.
//
//===----------------------------------------------------------------------===//

#include "Cuda/Sorting/SortBlock.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace thunderc;
using namespace thunderc::codegen;
using gpu_sort::threads;

static void putInOrder(Lanes &lower, Lanes &upper) {
  Lanes swaps = isBelow(upper, lower), smaller = select(swaps, upper, lower);
  upper = select(swaps, lower, upper);
  lower = smaller;
}

/// Batcher's odd-even merge sort, which compares less than a bitonic one.
static void sortOwn(Registers &entries) {
  size_t size = entries.size();
  for (size_t run = 1; run < size; run *= 2)
    for (size_t distance = run; distance > 0; distance /= 2)
      for (size_t index = 0; index + distance < size; ++index)
        if ((index & distance) == distance % run &&
            index / (2 * run) == (index + distance) / (2 * run))
          putInOrder(entries[index], entries[index + distance]);
}

static void mergeOwn(Registers &entries) {
  for (size_t distance = entries.size() / 2; distance > 0; distance /= 2)
    for (size_t index = 0; index < entries.size(); ++index)
      if ((index & distance) == 0)
        putInOrder(entries[index], entries[index + distance]);
}

/// One pass between the threads whose numbers differ by the bits of `mask`.
static Registers exchange(SortBlock &k, Array buffer, const Registers &entries,
                          Lanes mask, bool mirrors) {
  Lanes partner = k.thread ^ mask, isLower = k.thread < partner;
  auto keep = [&](function_ref<Lanes(int64_t)> theirs) {
    Registers kept;
    for (auto [index, own] : llvm::enumerate(entries)) {
      Lanes other = theirs(mirrors ? entries.size() - 1 - index : index);
      kept.push_back(select(isEqual(isBelow(other, own), isLower), other, own));
    }
    return kept;
  };
  return k.choose(
      mask < warpSize,
      [&] {
        return keep(
            [&](int64_t index) { return k.shuffle(entries[index], partner); });
      },
      [&] {
        for (auto [index, own] : llvm::enumerate(entries))
          buffer.store(k.thread + index * threads, own);
        k.barrier();
        Registers kept = keep([&](int64_t index) {
          return buffer.load(partner + index * threads);
        });
        k.barrier();
        return kept;
      });
}

/// Transposes the tile in shared memory, so that neighbours write neighbours.
static void writeOrder(SortBlock &k, Array buffer, const Registers &entries,
                       Lanes rowBits) {
  // A word of padding after each 32 keeps both sides free of bank conflicts.
  Array positions{buffer.base, k.b.getI32Type()};
  auto padded = [](Lanes slot) { return slot + quotient(slot, warpSize); };
  for (auto [index, entry] : llvm::enumerate(entries))
    positions.store(padded(k.thread * k.kernel.held + index),
                    k.positionOf(entry));
  k.barrier();

  Lanes firstRow = k.wide(k.block) * k.wide(k.number(k.tileSize) >> rowBits);
  Lanes rowsLeft = k.narrow(atMost(k.rows - firstRow, k.tileSize));
  Array order = k.order.from(firstRow * k.stride);
  for (int64_t index = 0; index < k.kernel.held; ++index) {
    Lanes slot = k.thread + index * threads, row = slot >> rowBits;
    Lanes place = slot - (row << rowBits);
    ifThen(k.b, (row < rowsLeft) & (place < k.count), [&] {
      order.store(k.wide(row) * k.stride + k.wide(place),
                  k.wide(positions.load(padded(slot))));
    });
  }
}

void codegen::emitNetwork(SortBlock &k) {
  int64_t held = k.kernel.held, heldBits = llvm::Log2_64(held);
  Array buffer =
      k.shared(k.kernel.entryBits, k.tileSize + k.tileSize / warpSize);
  Lanes rowBits =
      k.number(32) -
      (atLeast(k.length, held) - 1).emit<mlir::math::CountLeadingZerosOp>();
  Lanes levels = rowBits - heldBits, one = k.number(1);

  // An entry knows its position, so it may start at any place of its row.
  Lanes row = (k.wide(k.block) * threads + k.wide(k.thread)) >> k.wide(levels);
  Lanes member = k.thread & ((one << levels) - 1);
  Registers entries =
      k.loadEntries(atMost(row, k.rows - 1), [&](int64_t index) {
        return (k.number(index) << levels) + member;
      });
  sortOwn(entries);

  entries = k.repeat(levels, entries, [&](Lanes level, Registers own) {
    own = exchange(k, buffer, own, (one << (level + 1)) - 1, /*mirrors=*/true);
    own = k.repeat(level, own, [&](Lanes pass, const Registers &before) {
      return exchange(k, buffer, before, one << (level - pass - 1),
                      /*mirrors=*/false);
    });
    mergeOwn(own);
    return own;
  });
  writeOrder(k, buffer, entries, rowBits);
}
