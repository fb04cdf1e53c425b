//===- SortBlock.cpp - What the kernels of a sort are written in ----------===//

#include "Cuda/Sorting/SortBlock.h"

using namespace thunderc;
using namespace thunderc::codegen;
using gpu_sort::Step;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

Lanes codegen::isBelow(Lanes a, const Operand &b) {
  return a.compare(arith::CmpIPredicate::ult, b);
}

Lanes codegen::quotient(Lanes a, const Operand &b) {
  return a.emit<arith::DivUIOp>(b);
}

Array Array::from(Lanes index) const {
  return {advance(index.builder(), base, element, index), element};
}

Lanes Array::load(Lanes index) const {
  return index.wrap(LLVM::LoadOp::create(index.builder(), element,
                                         from(index).base,
                                         element.getIntOrFloatBitWidth() / 8));
}

void Array::store(Lanes index, Lanes value) const {
  LLVM::StoreOp::create(index.builder(), value, from(index).base,
                        value.width() / 8);
}

Lanes Array::add(Lanes index, Lanes value) const {
  return index.wrap(LLVM::AtomicRMWOp::create(
      index.builder(), LLVM::AtomicBinOp::add, from(index).base, value,
      LLVM::AtomicOrdering::monotonic));
}

SortBlock::SortBlock(Builder &b, Device &device, const SortKernel &kernel)
    : b(b), device(device), kernel(kernel), entryBlock(*b.getBlock()),
      thread(b, device, Device::threadIndex(b)), lane(thread & (warpSize - 1)),
      warp(quotient(thread, warpSize)), block(b, device, Device::blockIndex(b)),
      keys(array(offsetof(Step, from), kernel.keyBits)),
      source(array(offsetof(Step, from), kernel.entryBits)),
      target(array(offsetof(Step, to), kernel.entryBits)),
      order(array(offsetof(Step, to), 64)),
      counts(array(offsetof(Step, counts), 32)),
      isFirst(parameter(offsetof(Step, isFirst)) > 0),
      rows(parameter(offsetof(Step, rows))),
      length(narrow(parameter(offsetof(Step, length)))),
      count(narrow(parameter(offsetof(Step, count)))),
      stride(parameter(offsetof(Step, stride))),
      shift(narrow(parameter(offsetof(Step, shift)))) {}

Lanes SortBlock::parameter(size_t offset) const {
  return {b, device, entryBlock.getArgument(offset / 8)};
}

Array SortBlock::array(size_t offset, unsigned bits) const {
  return {parameter(offset), b.getIntegerType(bits)};
}

Lanes SortBlock::number(int64_t value, unsigned bits) const {
  return thread.wrap(emitConstant(b, b.getIntegerType(bits), value));
}

static SmallVector<Value> valuesOf(const Registers &registers) {
  return SmallVector<Value>(registers.begin(), registers.end());
}

static Registers registersOf(Lanes model, ValueRange values) {
  return llvm::map_to_vector<0>(values,
                                [&](Value each) { return model.wrap(each); });
}

Registers SortBlock::choose(Lanes condition, function_ref<Registers()> ifTrue,
                            function_ref<Registers()> ifFalse) const {
  return registersOf(thread,
                     codegen::choose(
                         b, condition, [&] { return valuesOf(ifTrue()); },
                         [&] { return valuesOf(ifFalse()); }));
}

Registers
SortBlock::repeat(Lanes end, const Registers &initial,
                  function_ref<Registers(Lanes, Registers)> body) const {
  return registersOf(
      end, forRange(b, end.like(0), end, 1, valuesOf(initial),
                    [&](Value index, ValueRange carried) {
                      return valuesOf(
                          body(end.wrap(index), registersOf(end, carried)));
                    }));
}

Array SortBlock::shared(unsigned bits, int64_t length) {
  // At the start, where every branch and loop can use it.
  mlir::OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&entryBlock);
  Lanes start = number(sharedBytes);
  sharedBytes += static_cast<int64_t>(llvm::alignTo(length * bits / 8, 16));
  Array bytes{device.shared(b, sharedBytes), b.getI8Type()};
  return {bytes.from(start).base, b.getIntegerType(bits)};
}

Lanes SortBlock::sumBefore(Lanes value) {
  constexpr int64_t warps = gpu_sort::threads / warpSize;
  Lanes sum = value;
  for (int64_t distance = 1; distance < warpSize; distance *= 2)
    sum = select(lane < distance, sum, sum + shuffle(sum, lane - distance));
  Array totals = shared(32, warps);
  ifThen(b, isEqual(lane, warpSize - 1), [&] { totals.store(warp, sum); });
  barrier();
  for (int64_t other = 0; other + 1 < warps; ++other)
    sum = sum + select(warp > other, totals.load(number(other)), 0);
  return sum - value;
}

Registers SortBlock::loadEntries(Lanes row,
                                 function_ref<Lanes(int64_t)> placeOf) const {
  // No load is in a branch of its own, so all are on their way at once.
  auto loadEach = [&](Array array, function_ref<Lanes(Lanes, Lanes)> toEntry) {
    array = array.from(wide(row) * wide(length));
    Registers entries;
    for (int64_t index = 0; index < kernel.held; ++index) {
      Lanes place = placeOf(index), exists = isBelow(place, length);
      Lanes loaded = array.load(wide(select(exists, place, length - 1)));
      entries.push_back(select(exists, toEntry(loaded, place), -1));
    }
    return entries;
  };
  auto widen = [&](Lanes value) {
    return value.resize(kernel.entryBits, /*isSigned=*/false);
  };
  return choose(
      isFirst,
      [&] {
        return loadEach(keys, [&](Lanes key, Lanes place) {
          Lanes sign = key.like(1) << (kernel.keyBits - 1);
          return widen(key ^ sign) << positionBits | widen(place);
        });
      },
      [&] {
        return loadEach(source, [](Lanes entry, Lanes) { return entry; });
      });
}

Lanes SortBlock::positionOf(Lanes entry) const {
  return narrow(entry.resize(positionBits, /*isSigned=*/false));
}

Lanes SortBlock::digitOf(Lanes entry, Lanes bit) const {
  return narrow(entry >> bit.resize(entry.width(), /*isSigned=*/false)) &
         (gpu_sort::numDigits - 1);
}

SortBlock::Tile SortBlock::findTile() const {
  Lanes perRow = quotient(length - 1, tileSize) + 1;
  Lanes row = quotient(block, perRow), index = block - row * perRow;
  Lanes start = index * tileSize;
  return {row, index, perRow, start, atMost(length - start, tileSize)};
}
