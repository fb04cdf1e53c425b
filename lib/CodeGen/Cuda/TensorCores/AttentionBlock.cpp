//===- AttentionBlock.cpp - Attention's way in and out of memory ----------===//

#include "Cuda/TensorCores/AttentionBlock.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace LLVM = mlir::LLVM;

/// Queries that take more are loaded again in each step.
static constexpr int64_t maxQueryRegisters = 32;

AttentionBlock::AttentionBlock(const Ptx &ptx, ElementEmitter &elements, Op op,
                               const llvm::DenseMap<Value, Value> &pointers)
    : ptx(ptx), b(ptx.b), elements(elements), op(op), pointers(pointers),
      tiles(op.getGpuSchedule()), dtype(op.getResult().getType().getDtype()),
      bytes(info(dtype).bytes), threads(tiles.getWarps() * warpSize),
      pitch(op.sharedPitch()), rowsPerWarp(tiles.getRows() / tiles.getWarps()),
      ownRows(rowsPerWarp / 8),
      columnTiles(op.paddedSizeOf(Op::Column).hint() / 8),
      scale(op.getScale() ? op.getScale()->convertToDouble()
                          : 1 / std::sqrt(op.sizeOf(Op::Depth).hint())),
      shared(
          ptx.sharedMemory(op.sharedBytes(tiles.getRows(), tiles.getKeys()))),
      origin(b, 0,
             b.getIntegerType(
                 fitsIn32Bits(op.countTasks(1) + op.sizeOf(Op::Row)) &&
                         fitsIn32Bits(op.sizeOf(Op::Key))
                     ? 32
                     : 64)),
      pieces(op.getPieces() ? op.getPieces()->front() : 1) {
  scalesFirst = op.getMask() || op.getModified() || !(scale > 0 && scale <= 1);
}

Expr AttentionBlock::indexAt(Op::Index which, const Expr &row, const Expr &key,
                             const Expr &column) {
  Exprs positions{row, key, column, column};
  positions.append(batch);
  return op.getMap().getIndices()[which].substituteAxes(positions);
}

Value AttentionBlock::pointerTo(Value buffer, const Point &at,
                                const Expr &index) {
  Address address{.prefers32Bits = at.indexType.isInteger(32),
                  .counters = at.counters};
  return advance(b, pointers.at(buffer),
                 elements.storageType(bufferType(buffer).getDtype()),
                 address.emit(b, index));
}

Lanes AttentionBlock::inShared(const Point &at, const Expr &offset) {
  return ptx.wrap(at.emit(offset)).resize(32, /*isSigned=*/false);
}

void AttentionBlock::forEachChunk(
    const Point &at, int64_t rows, const Expr &width,
    function_ref<void(const Expr &, const Expr &)> visit) {
  int64_t chunkElements = chunkBytes / bytes,
          perRow = width.hint() / chunkElements;
  for (int64_t first = 0; first < rows * perRow; first += threads) {
    Expr chunk = thread + first;
    at.ifLess(chunk, rows * perRow, [&] {
      visit(floorDiv(chunk, perRow), mod(chunk, perRow) * chunkElements);
    });
  }
}

/// What lies past the last row or column becomes zeros.
void AttentionBlock::copyTile(const Point &at, Op::Index which,
                              const Expr &first, int64_t rows, Lanes to) {
  Op::Axis down = which == Op::Queries ? Op::Row : Op::Key;
  Op::Axis across = which == Op::Values ? Op::Column : Op::Depth;
  forEachChunk(
      at, rows, op.paddedSizeOf(across),
      [&](const Expr &row, const Expr &column) {
        Value exists = both(b, at.isLess(first + row, op.sizeOf(down)),
                            at.isLess(column, op.sizeOf(across)));
        Lanes whole = ptx.i32(chunkBytes);
        ptx.copyAsync(
            to + inShared(at, row * pitch + column * bytes),
            pointerTo(op->getOperand(which), at,
                      indexAt(which, first + row, first + row, column)),
            exists ? select(ptx.wrap(exists), whole, 0) : whole,
            /*isReused=*/false);
      });
}

Lanes AttentionBlock::keysOf(Value step) {
  Lanes slot = ptx.wrap(step).resize(32, /*isSigned=*/false) & 1;
  return shared + (slot * (2 * tiles.getKeys()) + tiles.getRows()) * pitch;
}

AttentionBlock::Softmax AttentionBlock::walkKeys(const Expr &firstStep,
                                                 const Expr &endStep) {
  int64_t keys = tiles.getKeys();
  Expr steps = ceilDiv(op.sizeOf(Op::Key), keys);
  Lanes begin = ptx.wrap(origin.emit(firstStep));
  Lanes end = ptx.wrap(origin.emit(endStep));
  auto copyKeys = [&](Lanes step) {
    ifThen(b, step < end, [&] {
      Point at = origin;
      Expr first = at.addCounter(step, steps) * keys;
      copyTile(at, Op::Keys, first, keys, keysOf(step));
      copyTile(at, Op::Values, first, keys, keysOf(step) + keys * pitch);
    });
    ptx.commitCopies();
  };
  copyTile(origin, Op::Queries, firstRow, tiles.getRows(), shared);
  copyKeys(begin);
  int64_t depth = op.paddedSizeOf(Op::Depth).hint();
  ptx.awaitCopies(0);
  Device::barrier(b);
  if (isHalf(dtype) &&
      rowsPerWarp * depth / (2 * warpSize) <= maxQueryRegisters)
    for (int64_t term = 0; term < depth; term += 16)
      queries.push_back(loadQueries(term));

  Values start(ownRows, ptx.f32(-INFINITY));
  start.append(ownRows + ownRows * columnTiles * 2, ptx.f32(0));
  Expr warpRow = firstRow + floorDiv(thread, warpSize) * rowsPerWarp;
  Values last =
      forRange(b, begin, end, 1, start, [&](Value step, ValueRange before) {
        copyKeys(ptx.wrap(step) + 1);
        Point at = origin;
        Expr firstKey = at.addCounter(step, steps) * keys;
        Value isNeeded = at.isLess(warpRow, op.sizeOf(Op::Row));
        if (op.getCausal())
          isNeeded =
              both(b, isNeeded,
                   at.isLess(firstKey - 1,
                             indexAt(Op::Position, warpRow + rowsPerWarp - 1)));
        Values after = ifThen(b, isNeeded, before, [&] {
          Softmax softmax(before, ownRows);
          takeStep(at, firstKey, keysOf(step), softmax);
          return softmax.all();
        });
        // The next keys are there, and these are done with.
        ptx.awaitCopies(0);
        Device::barrier(b);
        return after;
      });
  Softmax softmax(last, ownRows);
  for (int64_t own = 0; isHalf(dtype) && own < ownRows; ++own) {
    Lanes total = sumAcrossRow(ptx.wrap(softmax.totals[own]));
    softmax.totals[own] = total;
    Lanes share = inverse(total);
    for (int64_t place = 0; place < 2 * columnTiles; ++place) {
      Value &sum =
          softmax.sums[placeOf(own, place / 2, columnTiles) + place % 2];
      sum = share * ptx.wrap(sum);
    }
  }
  return softmax;
}

Value AttentionBlock::resultOf(ArrayRef<Value> means, Lanes total) {
  Values words(means);
  if (!op.getSafe())
    for (Value &mean : words)
      mean = select(isEqual(total, 0), NAN, ptx.wrap(mean));
  if (isHalf(dtype)) {
    for (size_t k = 0; k < means.size() / 2; ++k)
      words[k] = ptx.pack(words[2 * k], words[2 * k + 1], dtype);
    words.truncate(means.size() / 2);
  }
  if (words.size() == 1)
    return words.front();
  return mlir::vector::FromElementsOp::create(
      b, withLanes(words.front().getType(), std::ssize(words)), words);
}

/// By way of shared memory, to store whole chunks.
void AttentionBlock::storeResult(const Softmax &softmax) {
  // With no keys, no barrier has followed the loads of the queries.
  if (op.getLimit() || !provablyLess(0, op.sizeOf(Op::Key)))
    Device::barrier(b);
  for (int64_t own = 0; own < ownRows; ++own)
    for (int64_t tile = 0; tile < columnTiles; ++tile)
      ptx.storeShared(
          resultOf(
              ArrayRef(softmax.sums).slice(placeOf(own, tile, columnTiles), 2),
              ptx.wrap(softmax.totals[own])),
          shared +
              inShared(origin, rowOf(own) * pitch + columnOf(tile) * bytes));
  Device::barrier(b);
  forEachChunk(
      origin, tiles.getRows(), op.sizeOf(Op::Column),
      [&](const Expr &row, const Expr &column) {
        origin.ifLess(firstRow + row, op.sizeOf(Op::Row), [&] {
          Value chunk = ptx.loadShared(
              withLanes(b.getI32Type(), 4),
              shared + inShared(origin, row * pitch + column * bytes));
          LLVM::StoreOp::create(
              b, chunk,
              pointerTo(op.getResult(), origin,
                        indexAt(Op::Result, firstRow + row, 0, column)),
              chunkBytes);
        });
      });
}

Expr AttentionBlock::emit() {
  auto counter = [&](Value value, const Expr &extent) {
    return origin.addCounter(
        ptx.wrap(value).resize(origin.indexType.getIntOrFloatBitWidth(), false),
        extent);
  };
  // Left to itself, `ptxas` would spill to make room for one more.
  Device::markResident(b, 1);
  Expr tasks = op.countTasks(tiles.getRows()), blocks = tasks * pieces;
  thread = counter(Device::threadIndex(b), threads);
  Expr rest = counter(Device::blockIndex(b), blocks);
  auto takeDigit = [&](const Expr &extent) {
    Expr digit = counter(origin.emit(mod(rest, extent)), extent);
    rest = floorDiv(rest, extent);
    return digit;
  };
  Expr piece = takeDigit(pieces);
  task = rest;
  // Under a diagonal, the last rows have most to do, so they start first.
  Expr rowTiles = ceilDiv(op.sizeOf(Op::Row), tiles.getRows());
  firstRow = (rowTiles - 1 - takeDigit(rowTiles)) * tiles.getRows();
  batch.assign(op.getMap().getSizes().begin() + Op::FirstBatch,
               op.getMap().getSizes().end());
  for (Expr &position : llvm::reverse(batch))
    position = takeDigit(Expr(position));

  Expr keys = op.sizeOf(Op::Key);
  if (op.getCausal())
    keys = min(keys, indexAt(Op::Position, firstRow + tiles.getRows() - 1) + 1);
  if (Value limit = op.getLimit()) {
    Lanes loaded =
        ptx.wrap(LLVM::LoadOp::create(b, b.getI64Type(), pointers.at(limit)));
    Lanes all = ptx.wrap(origin.emit(keys, b.getI64Type()));
    keys = counter(atMost(atLeast(loaded, 0), all), keys + 1);
  }
  Expr steps = ceilDiv(keys, tiles.getKeys()), each = ceilDiv(steps, pieces);
  Softmax softmax = walkKeys(piece * each, min(piece * each + each, steps));
  if (provablyLess(1, pieces))
    finishPiece(softmax, piece);
  else
    ifThen(
        b, origin.isLess(pieces, 2), [&] { storeResult(softmax); },
        [&] { finishPiece(softmax, piece); });
  return blocks;
}
