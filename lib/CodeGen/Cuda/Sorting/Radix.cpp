//===- Radix.cpp - A pass of a radix sort, for long rows ------------------===//
//
// Each tile counts its digits. An entry then goes behind all lesser digits of
// its row, and behind its own digit in earlier tiles and earlier in its tile.
//
//===----------------------------------------------------------------------===//

#include "Cuda/Sorting/SortBlock.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::gpu_sort;
namespace LLVM = mlir::LLVM;

static constexpr int64_t warps = threads / warpSize;
/// The loads of counts that a thread has on their way at once.
static constexpr int64_t batch = 8;

/// The counts of one digit, `numDigits` apart: each tile's, and then the total.
static Array countsOf(SortBlock &k, Lanes row, Lanes tiles, Lanes digit) {
  return k.counts.from(k.wide(row) * k.wide(tiles + 1) * numDigits +
                       k.wide(digit));
}

static Lanes passDigit(SortBlock &k, Lanes entry) {
  return k.digitOf(
      (entry >> k.positionBits).resize(k.kernel.entryBits / 2, false), k.shift);
}

void codegen::emitCountDigits(SortBlock &k) {
  SortBlock::Tile tile = k.findTile();
  Registers entries = k.loadEntries(tile.row, [&](int64_t index) {
    return tile.start + k.thread + index * threads;
  });
  Array histogram = k.shared(32, numDigits);
  histogram.store(k.thread, k.number(0));
  k.barrier();
  // The padding counts as the last digit, whose count moves no entry.
  for (Lanes entry : entries)
    histogram.add(passDigit(k, entry), k.number(1));
  k.barrier();
  countsOf(k, tile.row, tile.perRow, k.thread)
      .store(tile.index * numDigits, histogram.load(k.thread));
}

/// Folds the counts of the tiles from `begin` up to `end` into some registers.
/// A last batch is filled up with zeros.
static Registers
foldCounts(SortBlock &k, Array counts, Lanes begin, Lanes end,
           const Registers &initial,
           function_ref<void(Registers &, Lanes tile, Lanes count)> fold) {
  Lanes batches = quotient(end - begin + (batch - 1), batch);
  return k.repeat(batches, initial, [&](Lanes number, Registers state) {
    Lanes first = begin + number * batch;
    Registers loaded;
    for (int64_t index = 0; index < batch; ++index)
      loaded.push_back(counts.load(atMost(first + index, end - 1) * numDigits));
    for (auto [index, count] : llvm::enumerate(loaded))
      fold(state, first + index, select(first + index < end, count, 0));
    return state;
  });
}

/// Replaces each count by the sum over the earlier tiles, and adds the total.
void codegen::emitSumCounts(SortBlock &k) {
  constexpr int64_t groups = numDigits / digitsPerSum;
  constexpr int64_t parts = threads / digitsPerSum;
  Lanes tiles = k.findTile().perRow, column = k.thread & (digitsPerSum - 1);
  Array counts = countsOf(k, quotient(k.block, groups), tiles,
                          (k.block & (groups - 1)) * digitsPerSum + column);
  Lanes part = quotient(k.thread, digitsPerSum);
  Lanes each = quotient(tiles - 1, parts) + 1;
  Lanes begin = atMost(part * each, tiles), end = atMost(begin + each, tiles);

  Array partSums = k.shared(32, threads);
  partSums.store(k.thread, foldCounts(k, counts, begin, end, {k.number(0)},
                                      [](Registers &sum, Lanes, Lanes count) {
                                        sum[0] = sum[0] + count;
                                      })[0]);
  k.barrier();
  Lanes before = k.number(0);
  for (int64_t other = 0; other + 1 < parts; ++other)
    before = before + select(part > other,
                             partSums.load(column + other * digitsPerSum), 0);
  Lanes total = foldCounts(k, counts, begin, end, {before},
                           [&](Registers &sum, Lanes tile, Lanes count) {
                             ifThen(k.b, tile < end, [&] {
                               counts.store(tile * numDigits, sum[0]);
                             });
                             sum[0] = sum[0] + count;
                           })[0];
  ifThen(k.b, isEqual(part, parts - 1),
         [&] { counts.store(tiles * numDigits, total); });
}

/// Where in the row the tile's first entry with the thread's digit goes.
static Lanes placeOfDigit(SortBlock &k, const SortBlock::Tile &tile) {
  Array counts = countsOf(k, tile.row, tile.perRow, k.thread);
  // Over the earlier tiles, and over all.
  Registers sums = k.choose(
      tile.perRow > maxUnsummedTiles,
      [&]() -> Registers {
        return {counts.load(tile.index * numDigits),
                counts.load(tile.perRow * numDigits)};
      },
      [&] {
        Lanes zero = k.number(0);
        return foldCounts(k, counts, zero, tile.perRow, {zero, zero},
                          [&](Registers &sum, Lanes other, Lanes count) {
                            sum[0] =
                                sum[0] + select(other < tile.index, count, 0);
                            sum[1] = sum[1] + count;
                          });
      });
  return k.sumBefore(sums[1]) + sums[0];
}

/// The lanes of the warp that have the same digit.
static Lanes peersOf(SortBlock &k, Lanes digit) {
  Lanes all = k.number(-1), peers = all;
  for (int64_t bit = 0; bit < digitBits; ++bit) {
    Lanes isClear = isEqual(digit & (1 << bit), 0);
    Lanes clear = digit.wrap(
        LLVM::CallIntrinsicOp::create(
            k.b, digit.type(), k.b.getStringAttr("llvm.nvvm.vote.ballot.sync"),
            ValueRange{all, isClear})
            .getResult(0));
    peers = peers & (clear ^ select(isClear, k.number(0), all));
  }
  return peers;
}

/// Counts an entry of each lane, and returns how many came before with its
/// digit.
static Lanes rankInWarp(SortBlock &k, Array counters, Lanes digit) {
  auto countOnes = [](Lanes mask) { return mask.emit<LLVM::CtPopOp>(); };
  Lanes peers = peersOf(k, digit);
  Lanes earlier = countOnes(peers & ((k.number(1) << k.lane) - 1));
  Lanes counted = k.choose(
      isEqual(earlier, 0),
      [&] { return Registers{counters.add(digit, countOnes(peers))}; },
      [&] { return Registers{k.number(0)}; })[0];
  Lanes firstPeer = countOnes((peers & -peers) - 1);
  return k.shuffle(counted, firstPeer) + earlier;
}

/// Sorts the tile by the digit in shared memory first, so that neighbours
/// mostly write neighbours.
void codegen::emitScatter(SortBlock &k) {
  SortBlock::Tile tile = k.findTile();
  Lanes first = tile.start + k.warp * (k.kernel.held * warpSize) + k.lane;
  Registers entries = k.loadEntries(
      tile.row, [&](int64_t index) { return first + index * warpSize; });
  Array sorted = k.shared(k.kernel.entryBits, k.tileSize);
  Array counters = k.shared(32, warps * numDigits);
  Array moves = k.shared(32, numDigits);
  for (int64_t warp = 0; warp < warps; ++warp)
    counters.store(k.thread + warp * numDigits, k.number(0));
  // Its barrier also orders those zeros before their use.
  Lanes inRow = placeOfDigit(k, tile);

  Array ownCounters = counters.from(k.warp * numDigits);
  Registers ranks;
  for (Lanes entry : entries)
    ranks.push_back(rankInWarp(k, ownCounters, passDigit(k, entry)));
  k.barrier();

  // Each counter becomes the slot of its warp's first entry with its digit.
  Registers beforeWarp{k.number(0)};
  for (int64_t warp = 0; warp < warps; ++warp)
    beforeWarp.push_back(beforeWarp.back() +
                         counters.load(k.thread + warp * numDigits));
  Lanes inTile = k.sumBefore(beforeWarp.back());
  for (int64_t warp = 0; warp < warps; ++warp)
    counters.store(k.thread + warp * numDigits, inTile + beforeWarp[warp]);
  moves.store(k.thread, inRow - inTile);
  k.barrier();
  for (auto [entry, rank] : llvm::zip_equal(entries, ranks))
    sorted.store(ownCounters.load(passDigit(k, entry)) + rank, entry);
  k.barrier();

  auto writeEach = [&](Array array, function_ref<Lanes(Lanes)> convert) {
    array = array.from(k.wide(tile.row) * k.stride);
    for (int64_t index = 0; index < k.kernel.held; ++index) {
      Lanes slot = k.thread + index * threads, entry = sorted.load(slot);
      Lanes place = moves.load(passDigit(k, entry)) + slot;
      ifThen(k.b, slot < tile.size,
             [&] { array.store(k.wide(place), convert(entry)); });
    }
  };
  Lanes lastShift = k.number(k.kernel.keyBits - digitBits);
  ifThen(k.b, k.shift < lastShift,
         [&] { writeEach(k.target, [](Lanes entry) { return entry; }); });
  ifThen(k.b, isEqual(k.shift, lastShift), [&] {
    writeEach(k.order,
              [&](Lanes entry) { return k.wide(k.positionOf(entry)); });
  });
}
