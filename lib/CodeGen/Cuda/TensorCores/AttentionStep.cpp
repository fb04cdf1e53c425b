//===- AttentionStep.cpp - One tile of keys, in a warp's registers --------===//

#include "Cuda/TensorCores/AttentionBlock.h"
#include "Loops/Modifier.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

Lanes codegen::larger(Lanes a, Lanes b) { return a.emit<arith::MaxNumFOp>(b); }

Lanes codegen::orZero(Lanes largest) {
  return select(isEqual(largest, -INFINITY), 0.0, largest);
}

Lanes codegen::inverse(Lanes total) {
  return select(isEqual(total, 0), 0.0, total.like(1) / total);
}

Expr AttentionBlock::rowOf(int64_t own) const {
  return floorDiv(thread, warpSize) * rowsPerWarp +
         floorDiv(mod(thread, warpSize), 4) + own * 8;
}

Expr AttentionBlock::columnOf(int64_t tile) const {
  // Without tensor cores, a thread has four neighbours, which are one load.
  return isHalf(dtype) ? mod(thread, 4) * 2 + tile * 8
                       : mod(thread, 4) * 4 + (tile / 2 * 16 + tile % 2 * 2);
}

/// What to add to each score. Past the end, it repeats the last row and keys.
Values AttentionBlock::loadMask(const Point &at, const Expr &firstKey) {
  DType stored = op.getMask().getType().getDtype();
  const Expr &index = op.getMap().getIndices()[Op::Mask];
  const Expr &keys = op.sizeOf(Op::Key);
  bool hasPairs =
      index.strideOf(Op::Key) == Expr(1) && provablyDivides(2, keys) &&
      provablyDivides(2, indexAt(Op::Mask, Expr::axis(at.counters.size(),
                                                      op.sizeOf(Op::Row))));
  int64_t lanes = hasPairs ? 2 : 1, keyTiles = tiles.getKeys() / 8;
  Values addends(ownRows * keyTiles * 2);
  for (int64_t own = 0; own < ownRows; ++own) {
    Expr row = min(firstRow + rowOf(own), op.sizeOf(Op::Row) - 1);
    for (int64_t place = 0; place < 2 * keyTiles; place += lanes) {
      Expr key = firstKey + place / 2 * 8 + mod(thread, 4) * 2 + place % 2;
      Value loaded = LLVM::LoadOp::create(
          b, withLanes(elements.storageType(stored), lanes),
          pointerTo(op.getMask(), at,
                    indexAt(Op::Mask, row, min(key, keys - lanes))),
          lanes * info(stored).bytes);
      Lanes addend = ptx.wrap(elements.fromStorage(loaded, stored));
      if (stored == DType::Bool)
        addend = select(addend, ptx.wrap(broadcast(b, ptx.f32(0), lanes)),
                        -INFINITY);
      for (int64_t k = 0; k < lanes; ++k)
        addends[placeOf(own, place / 2, keyTiles) + place % 2 + k] =
            hasPairs ? mlir::vector::ExtractOp::create(b, addend, k)
                     : Value(addend);
    }
  }
  return addends;
}

/// Past the end, it repeats the last row and key.
void AttentionBlock::modify(const Point &at, const Expr &firstKey,
                            Values &scores) {
  Modifier modifier(elements, op, pointers, at, batch);
  int64_t keyTiles = tiles.getKeys() / 8;
  for (int64_t own = 0; own < ownRows; ++own)
    for (int64_t place = 0; place < 2 * keyTiles; ++place) {
      Expr key = firstKey + place / 2 * 8 + mod(thread, 4) * 2 + place % 2;
      modifier.moveTo(Op::Row,
                      min(firstRow + rowOf(own), op.sizeOf(Op::Row) - 1));
      modifier.moveTo(Op::Key, min(key, op.sizeOf(Op::Key) - 1));
      Value &score = scores[placeOf(own, place / 2, keyTiles) + place % 2];
      score = modifier.modify(score);
    }
}

/// Gives -inf to the keys past the end or the diagonal. Few steps have any.
void AttentionBlock::hideKeys(const Point &at, const Expr &firstKey,
                              Values &scores) {
  auto countVisible = [&](const Expr &row) {
    const Expr &keys = op.sizeOf(Op::Key);
    return op.getCausal() ? min(keys, indexAt(Op::Position, firstRow + row) + 1)
                          : keys;
  };
  Expr fewest = countVisible(floorDiv(thread, warpSize) * rowsPerWarp);
  if (provablyLessEqual(firstKey + tiles.getKeys(), fewest))
    return;
  int64_t keyTiles = tiles.getKeys() / 8;
  Value hidesSome = at.isLess(fewest, firstKey + tiles.getKeys());
  scores = ifThen(b, hidesSome, scores, [&] {
    Values hidden = scores;
    for (int64_t own = 0; own < ownRows; ++own) {
      Lanes visible = ptx.wrap(
          at.emit(countVisible(rowOf(own)) - firstKey - mod(thread, 4) * 2));
      for (int64_t place = 0; place < 2 * keyTiles; ++place) {
        Value &score = hidden[placeOf(own, place / 2, keyTiles) + place % 2];
        score = select(visible > place / 2 * 8 + place % 2, ptx.wrap(score),
                       -INFINITY);
      }
    }
    return hidden;
  });
}

Lanes AttentionBlock::weigh(Lanes score, Lanes largest) {
  // The difference comes first: a mask's lowest float would overflow.
  double factor = std::numbers::log2e * (scalesFirst ? 1 : scale);
  return ptx.exp2((score - largest) * factor, /*flushes=*/isHalf(dtype));
}

/// Four neighbouring lanes share a row.
Lanes AttentionBlock::acrossRow(Lanes value,
                                function_ref<Lanes(Lanes, Lanes)> combine) {
  for (int distance : {1, 2})
    value = combine(value,
                    ptx.wrap(Device::shuffle(b, value, ptx.lane() ^ distance)));
  return value;
}

Lanes AttentionBlock::sumAcrossRow(Lanes value) {
  return acrossRow(value, [](Lanes x, Lanes y) { return x + y; });
}

void AttentionBlock::takeStep(const Point &at, const Expr &firstKey, Lanes keys,
                              Softmax &softmax) {
  int64_t keyTiles = tiles.getKeys() / 8;
  Values addends = op.getMask() ? loadMask(at, firstKey) : Values();
  Values scores = isHalf(dtype) ? multiplyKeys(keys) : multiplyWideKeys(keys);
  for (auto [k, score] : llvm::enumerate(scores)) {
    Lanes raw = ptx.wrap(score);
    if (op.getFill())
      score = select(isEqual(ptx.wrap(addends[k]), 0), raw * scale,
                     op.getFill()->convertToDouble());
    else if (op.getMask())
      score = mulAdd(raw, scale, ptx.wrap(addends[k]));
    else if (scalesFirst)
      score = raw * scale;
  }
  if (op.getModified())
    modify(at, firstKey, scores);
  hideKeys(at, firstKey, scores);

  for (int64_t own = 0; own < ownRows; ++own) {
    auto inRow = [&](Values &all, int64_t count) {
      return llvm::map_to_vector(llvm::seq(2 * count), [&](int64_t place) {
        return &all[placeOf(own, place / 2, count) + place % 2];
      });
    };
    Lanes before = ptx.wrap(softmax.largest[own]), largest = before;
    for (Value *score : inRow(scores, keyTiles))
      largest = larger(largest, ptx.wrap(*score));
    softmax.largest[own] = largest = acrossRow(largest, larger);
    largest = orZero(largest);

    Lanes fading = weigh(before, largest);
    Lanes earlier = fading * ptx.wrap(softmax.totals[own]);
    Lanes total = isHalf(dtype) ? earlier : ptx.f32(0);
    for (Value *score : inRow(scores, keyTiles)) {
      *score = weigh(ptx.wrap(*score), largest);
      total = total + ptx.wrap(*score);
    }
    if (!isHalf(dtype)) {
      total = earlier + sumAcrossRow(total);
      Lanes share = inverse(total);
      fading = earlier * share;
      for (Value *score : inRow(scores, keyTiles))
        *score = share * ptx.wrap(*score);
    }
    softmax.totals[own] = total;
    for (Value *sum : inRow(softmax.sums, columnTiles))
      *sum = fading * ptx.wrap(*sum);
  }

  Lanes values = keys + tiles.getKeys() * pitch;
  if (isHalf(dtype))
    addValues(values, scores, softmax.sums);
  else
    addWideValues(values, scores, softmax.sums);
}
