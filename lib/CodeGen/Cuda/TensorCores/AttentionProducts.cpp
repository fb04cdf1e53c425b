//===- AttentionProducts.cpp - Attention's two products, for a warp -------===//
//
// Tensor cores would round f32 operands, so f32 uses multiply-adds. Each thread
// still has the sums that it would with tensor cores.
//
//===----------------------------------------------------------------------===//

#include "Cuda/TensorCores/AttentionBlock.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

Values AttentionBlock::loadQueries(int64_t depth) {
  Lanes lane = ptx.lane();
  Lanes from = shared + (ptx.warp() * rowsPerWarp + (lane & 15)) * pitch +
               (lane >> 4) * chunkBytes + depth * 2;
  Values loaded;
  for (int64_t row = 0; row < rowsPerWarp; row += 16)
    loaded.append(ptx.loadMatrices(from + row * pitch));
  return loaded;
}

Values AttentionBlock::multiplyKeys(Lanes keys) {
  int64_t keyTiles = tiles.getKeys() / 8;
  Values scores(ownRows * keyTiles * 2, ptx.f32(0));
  Lanes lane = ptx.lane();
  Lanes from = keys + ((lane & 7) + (lane >> 4) * 8) * pitch +
               ((lane >> 3) & 1) * chunkBytes;
  for (int64_t depth = 0; depth < op.paddedSizeOf(Op::Depth).hint();
       depth += 16) {
    Values left = queries.empty() ? loadQueries(depth) : queries[depth / 16];
    for (int64_t pair = 0; pair < keyTiles; pair += 2) {
      Values right = ptx.loadMatrices(from + (pair * 8 * pitch + depth * 2));
      for (int64_t own = 0; own < ownRows; own += 2)
        for (int64_t k : {0, 1})
          ptx.multiply(*MmaKind::of(dtype), ArrayRef(left).slice(own * 2, 4),
                       ArrayRef(right).slice(2 * k, 2),
                       llvm::MutableArrayRef(scores).slice(
                           placeOf(own, pair + k, keyTiles), 4));
    }
  }
  return scores;
}

void AttentionBlock::addValues(Lanes tile, const Values &scores, Values &sums) {
  int64_t keyTiles = tiles.getKeys() / 8;
  Lanes lane = ptx.lane();
  Lanes from = tile + (lane & 15) * pitch + (lane >> 4) * chunkBytes;
  for (int64_t pair = 0; pair < keyTiles; pair += 2) {
    Values weights;
    for (int64_t own = 0; own < ownRows; own += 2)
      for (int64_t k = 0; k < 8; k += 2) {
        const Value *two = &scores[placeOf(own, pair, keyTiles) + k];
        weights.push_back(ptx.pack(two[0], two[1], dtype));
      }
    for (int64_t column = 0; column < columnTiles; column += 2) {
      Values values = ptx.loadMatrices(
          from + (pair * 8 * pitch + column * chunkBytes), /*transposed=*/true);
      for (int64_t own = 0; own < ownRows; own += 2)
        for (int64_t k : {0, 1})
          ptx.multiply(*MmaKind::of(dtype), ArrayRef(weights).slice(own * 2, 4),
                       ArrayRef(values).slice(2 * k, 2),
                       llvm::MutableArrayRef(sums).slice(
                           placeOf(own, column + k, columnTiles), 4));
    }
  }
}

static SmallVector<Lanes, 4> loadFloats(const Ptx &ptx, Lanes address) {
  Value chunk = ptx.loadShared(withLanes(ptx.b.getF32Type(), 4), address);
  return llvm::map_to_vector<4>(llvm::seq<int64_t>(4), [&](int64_t k) {
    return ptx.wrap(mlir::vector::ExtractOp::create(ptx.b, chunk, k));
  });
}

Values AttentionBlock::multiplyWideKeys(Lanes keys) {
  int64_t keyTiles = tiles.getKeys() / 8;
  Lanes firstQuery = shared + inShared(origin, rowOf(0) * pitch);
  Lanes firstKey = keys + inShared(origin, mod(thread, 4) * 2 * pitch);
  auto addChunk = [&](Value counter, ValueRange before) {
    Lanes offset = ptx.wrap(counter);
    auto rows = llvm::map_to_vector<4>(llvm::seq(ownRows), [&](int64_t own) {
      return loadFloats(ptx, firstQuery + offset + own * 8 * pitch);
    });
    Values scores = before;
    for (int64_t place = 0; place < 2 * keyTiles; ++place) {
      auto key = loadFloats(ptx, firstKey + offset +
                                     (place / 2 * 8 + place % 2) * pitch);
      for (int64_t own = 0; own < ownRows; ++own) {
        Value &score = scores[placeOf(own, place / 2, keyTiles) + place % 2];
        for (auto [x, y] : llvm::zip_equal(rows[own], key))
          score = mulAdd(x, y, ptx.wrap(score));
      }
    }
    return scores;
  };
  return forRange(b, ptx.i32(0), ptx.i32(op.sizeOf(Op::Depth).hint() * 4),
                  chunkBytes, Values(ownRows * keyTiles * 2, ptx.f32(0)),
                  addChunk);
}

void AttentionBlock::addWideValues(Lanes tile, const Values &scores,
                                   Values &sums) {
  int64_t keyTiles = tiles.getKeys() / 8;
  Lanes first = tile + inShared(origin, columnOf(0) * 4);
  for (int64_t key = 0; key < tiles.getKeys(); ++key) {
    Lanes owner = (ptx.lane() & -4) | key % 8 / 2;
    auto weights = llvm::map_to_vector<4>(llvm::seq(ownRows), [&](int64_t own) {
      return ptx.wrap(Device::shuffle(
          b, scores[placeOf(own, key / 8, keyTiles) + key % 2], owner));
    });
    for (int64_t column = 0; column < columnTiles; column += 2)
      for (auto [k, value] : llvm::enumerate(
               loadFloats(ptx, first + (key * pitch + column * 8 * 4))))
        for (int64_t own = 0; own < ownRows; ++own) {
          Value &sum = sums[placeOf(own, column + k / 2, columnTiles) + k % 2];
          sum = mulAdd(weights[own], value, ptx.wrap(sum));
        }
  }
}
