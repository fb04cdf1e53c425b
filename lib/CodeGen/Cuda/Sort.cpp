//===- Sort.cpp - The kernels of a bitonic network ------------------------===//
//
// In a pass, positions meet in pairs, and the lower of the two takes the
// smaller key. Every comparison goes the same way, so the padding, which has
// the largest keys, never moves. Equal keys are ordered by where they started,
// which makes the sort stable.
//
//===----------------------------------------------------------------------===//

#include "Cuda/Sort.h"
#include "Element/Lanes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace thunderc;
using namespace thunderc::codegen;
namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;

namespace {
struct Entry {
  Lanes key, origin;

  Lanes follows(const Entry &other) const {
    return select(isEqual(key, other.key), origin > other.origin,
                  key > other.key);
  }
};

/// Positions are numbered through all the padded rows.
struct Network {
  Network(Builder &b, Device &device)
      : b(b), device(device), entry(*b.getBlock()) {}

  Lanes parameter(unsigned k) const {
    return {b, device, entry.getArgument(k)};
  }
  Lanes widen(Value index) const {
    return Lanes(b, device, index).resize(64, /*isSigned=*/false);
  }
  Lanes lowBits(Lanes count) const { return (count.like(1) << count) - 1; }

  Lanes placeInRow(Lanes position) const { return position & lowBits(levels); }
  Lanes exists(Lanes position) const {
    return ((position >> levels) < rows) & (placeInRow(position) < length);
  }
  /// The index in the buffers of a place in the row that has this position.
  Lanes indexOf(Lanes position, Lanes place) const {
    return (position >> levels) * length + place;
  }
  Lanes indexOf(Lanes position) const {
    return indexOf(position, placeInRow(position));
  }
  /// The lower and the upper position of a pair. A level's first pass mirrors
  /// the upper run, which spares it a direction.
  std::pair<Lanes, Lanes> positionsOf(Lanes pair, Lanes level,
                                      Lanes bit) const {
    Lanes lower = ((pair >> bit) << (bit + 1)) | (pair & lowBits(bit));
    return {lower, lower ^ select(isEqual(bit, level), lowBits(bit + 1),
                                  bit.like(1) << bit)};
  }

  Value pointerTo(Value array, Lanes index) const {
    return LLVM::GEPOp::create(b, array.getType(), index.type(), array,
                               Value(index));
  }
  Lanes load(Value array, Lanes index) const {
    return index.wrap(
        LLVM::LoadOp::create(b, index.type(), pointerTo(array, index)));
  }
  void store(Value array, Lanes index, Lanes value) const {
    LLVM::StoreOp::create(b, value, pointerTo(array, index));
  }
  void when(Lanes condition, function_ref<void()> run) const {
    auto op = scf::IfOp::create(b, condition, /*withElseRegion=*/false);
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(op.thenBlock());
    run();
  }
  void loop(Lanes begin, Lanes end, function_ref<void(Lanes)> run) const {
    auto op = scf::ForOp::create(b, begin, end, begin.like(1));
    mlir::OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(op.getBody());
    run(begin.wrap(op.getInductionVar()));
  }

  Builder &b;
  Device &device;
  mlir::Block &entry;
  Value keys = parameter(0), order = parameter(1);
  Lanes rows = parameter(2), length = parameter(3), levels = parameter(4);
  Lanes thread = widen(Device::threadIndex(b));
  Lanes block = widen(Device::blockIndex(b));
};
} // namespace

void codegen::emitSortChunks(Builder &b, Device &device) {
  constexpr int64_t chunk = 2 * sortThreads;
  Network n(b, device);
  Lanes firstLevel = n.parameter(5), start = n.block * chunk;
  // The keys, and behind them their origins.
  Value shared = device.shared(b, 2 * chunk * sizeof(int64_t));
  auto get = [&](Lanes slot) {
    return Entry{n.load(shared, slot), n.load(shared, slot + chunk)};
  };
  auto put = [&](Lanes slot, const Entry &entry) {
    n.store(shared, slot, entry.key);
    n.store(shared, slot + chunk, entry.origin);
  };
  const Lanes slots[] = {n.thread, n.thread + sortThreads};

  for (Lanes slot : slots) {
    Lanes position = start + slot, last = slot.like(Range::highest);
    put(slot, {last, last});
    n.when(n.exists(position), [&] {
      Lanes origin = select(isEqual(firstLevel, 0), n.placeInRow(position),
                            n.load(n.order, n.indexOf(position)));
      put(slot, {n.load(n.keys, n.indexOf(position, origin)), origin});
    });
  }
  Device::barrier(b);
  n.loop(firstLevel, n.parameter(6), [&](Lanes level) {
    Lanes top = atMost(level, sortChunkBits - 1);
    n.loop(top.like(0), top + 1, [&](Lanes pass) {
      auto [lower, upper] = n.positionsOf(n.thread, level, top - pass);
      Entry first = get(lower), second = get(upper);
      n.when(first.follows(second), [&] {
        put(lower, second);
        put(upper, first);
      });
      Device::barrier(b);
    });
  });
  for (Lanes slot : slots)
    n.when(n.exists(start + slot), [&] {
      n.store(n.order, n.indexOf(start + slot), get(slot).origin);
    });
}

void codegen::emitSortPass(Builder &b, Device &device) {
  Network n(b, device);
  auto [lower, upper] = n.positionsOf(n.block * sortThreads + n.thread,
                                      n.parameter(5), n.parameter(6));
  auto get = [&](Lanes position) {
    Lanes origin = n.load(n.order, n.indexOf(position));
    return Entry{n.load(n.keys, n.indexOf(position, origin)), origin};
  };
  n.when(n.exists(upper), [&] {
    Entry first = get(lower), second = get(upper);
    n.when(first.follows(second), [&] {
      n.store(n.order, n.indexOf(lower), second.origin);
      n.store(n.order, n.indexOf(upper), first.origin);
    });
  });
}
