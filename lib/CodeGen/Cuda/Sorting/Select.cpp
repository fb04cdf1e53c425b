//===- Select.cpp - The smallest entries of a tile ------------------------===//
//
// A radix select. From the highest digit down, a histogram of the entries that
// still match tells which digit the last wanted entry has. The search ends as
// soon as all the entries with that digit are wanted.
//
//===----------------------------------------------------------------------===//

#include "Cuda/Sorting/SortBlock.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::gpu_sort;

/// Returns a limit that exactly `wanted` of the block's entries do not exceed.
static Lanes findLimit(SortBlock &k, const Registers &entries, Lanes wanted) {
  unsigned entryBits = k.kernel.entryBits;
  unsigned usedBits = k.kernel.keyBits + k.positionBits;
  Array histogram = k.shared(32, numDigits), found = k.shared(32, 2);
  auto asEntry = [&](Lanes value) {
    return value.resize(entryBits, /*isSigned=*/false);
  };

  // The entries that match are those up to the limit that share its digits so
  // far. `left` of them are wanted, where 0 stands for all.
  auto narrowDown = [&](Lanes bit, Lanes limit, Lanes left) -> Registers {
    Lanes unknown = (limit.like(numDigits) << asEntry(bit)) - 1;
    histogram.store(k.thread, k.number(0));
    k.barrier();
    for (Lanes entry : entries)
      ifThen(k.b, isEqual(entry | unknown, limit),
             [&] { histogram.add(k.digitOf(entry, bit), k.number(1)); });
    k.barrier();
    Lanes own = histogram.load(k.thread), rest = left - k.sumBefore(own);
    ifThen(k.b, isBelow(rest - 1, own), [&] {
      found.store(k.number(0), k.thread);
      found.store(k.number(1), select(rest < own, rest, 0));
    });
    k.barrier();
    Lanes digit = found.load(k.number(0));
    return {limit ^ asEntry(digit ^ (numDigits - 1)) << asEntry(bit),
            found.load(k.number(1))};
  };
  Lanes highest = k.number(-1, entryBits) >> (entryBits - usedBits);
  return k.repeat(k.number(usedBits / digitBits), {highest, wanted},
                  [&](Lanes pass, Registers state) {
                    Lanes bit = k.number(usedBits) - (pass + 1) * digitBits;
                    return k.choose(
                        state[1] > 0,
                        [&] { return narrowDown(bit, state[0], state[1]); },
                        [&] { return state; });
                  })[0];
}

void codegen::emitSelect(SortBlock &k) {
  SortBlock::Tile tile = k.findTile();
  Registers entries = k.loadEntries(tile.row, [&](int64_t index) {
    return tile.start + k.thread + index * threads;
  });
  Array taken = k.shared(32, 1);
  ifThen(k.b, isEqual(k.thread, 0),
         [&] { taken.store(k.thread, k.number(0)); });
  Lanes limit = findLimit(k, entries, atMost(k.count, tile.size));

  // A row's last tile may have fewer than `count` to give.
  Lanes full = tile.perRow - 1;
  Lanes newLength =
      full * k.count + atMost(k.length - full * k.tileSize, k.count);
  Array target = k.target.from(k.wide(tile.row) * k.wide(newLength) +
                               k.wide(tile.index * k.count));
  for (Lanes entry : entries)
    ifThen(k.b, isBelow(entry, limit + 1),
           [&] { target.store(taken.add(k.number(0), k.number(1)), entry); });
}
