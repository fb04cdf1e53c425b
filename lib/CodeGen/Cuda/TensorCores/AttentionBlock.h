//===- AttentionBlock.h - Attention for one tile of queries -----*- C++ -*-===//
//
// Each warp has 16 or 32 rows. For every tile of keys it multiplies out their
// scores, updates an online softmax, and adds the weighted values, all in
// registers: one product's sums are laid out as the next one's left factor is.
// Meanwhile the next keys and values arrive in shared memory:
//
//   | queries, later the result | keys 0 | values 0 | keys 1 | values 1 |
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_CUDA_TENSORCORES_ATTENTIONBLOCK_H
#define THUNDERC_CODEGEN_CUDA_TENSORCORES_ATTENTIONBLOCK_H

#include "Cuda/Ptx.h"

#include "thunderc/Kernel/Attention.h"

namespace thunderc::codegen {

class AttentionBlock {
public:
  AttentionBlock(const Ptx &ptx, ElementEmitter &elements,
                 kernel::AttentionOp op,
                 const llvm::DenseMap<Value, Value> &pointers);

  /// Returns the number of blocks.
  Expr emit();

private:
  using Op = kernel::AttentionOp;
  /// For each of a thread's rows: the largest score so far, and relative to it
  /// the sum of this thread's weights. `sums` has the weighted values, by tiles
  /// of 16 x 8. In f32 those are kept as a mean, which cannot overflow, and
  /// `totals` are of the whole row. After the last step that holds for all.
  struct Softmax {
    Softmax(ValueRange all, size_t rows)
        : largest(all.take_front(rows)), totals(all.slice(rows, rows)),
          sums(all.drop_front(2 * rows)) {}
    Values all() const {
      return llvm::to_vector(llvm::concat<const Value>(largest, totals, sums));
    }

    Values largest, totals, sums;
  };

  // AttentionBlock.cpp
  Expr indexAt(Op::Index which, const Expr &row, const Expr &key = 0,
               const Expr &column = 0);
  Value pointerTo(Value buffer, const Point &at, const Expr &index);
  Lanes inShared(const Point &at, const Expr &offset);
  /// Visits this thread's chunks of a tile whose rows have `width` elements.
  void forEachChunk(const Point &at, int64_t rows, const Expr &width,
                    function_ref<void(const Expr &, const Expr &)> visit);
  void copyTile(const Point &at, Op::Index which, const Expr &first,
                int64_t rows, Lanes to);
  /// Where a step's keys are. Its values follow them.
  Lanes keysOf(Value step);
  Softmax walkKeys(const Expr &firstStep, const Expr &endStep);
  /// Converts neighbouring means of a row to what is stored. `total` is the sum
  /// of its weights.
  Value resultOf(ArrayRef<Value> means, Lanes total);
  void storeResult(const Softmax &softmax);

  // AttentionStep.cpp
  /// The number, within the block, of one of this thread's rows.
  Expr rowOf(int64_t own) const;
  /// Where a thread's two neighbouring sums in that row and tile start.
  static int64_t placeOf(int64_t own, int64_t tile, int64_t tiles) {
    return (own / 2 * tiles + tile) * 4 + own % 2 * 2;
  }
  /// The first of their columns.
  Expr columnOf(int64_t tile) const;
  Values loadMask(const Point &at, const Expr &firstKey);
  void modify(const Point &at, const Expr &firstKey, Values &scores);
  void hideKeys(const Point &at, const Expr &firstKey, Values &scores);
  /// exp(score - largest).
  Lanes weigh(Lanes score, Lanes largest);
  Lanes acrossRow(Lanes value, function_ref<Lanes(Lanes, Lanes)> combine);
  Lanes sumAcrossRow(Lanes value);
  void takeStep(const Point &at, const Expr &firstKey, Lanes keys,
                Softmax &softmax);

  // AttentionProducts.cpp
  Values loadQueries(int64_t depth);
  Values multiplyKeys(Lanes keys);
  void addValues(Lanes tile, const Values &scores, Values &sums);
  Values multiplyWideKeys(Lanes keys);
  void addWideValues(Lanes tile, const Values &scores, Values &sums);

  // AttentionPieces.cpp
  Value pieceRow(const Point &at, const Expr &piece, const Expr &row,
                 const Expr &column);
  void storePiece(const Softmax &softmax, const Expr &piece);
  void combinePieces(Point at, const Expr &row, const Expr &column);
  void finishPiece(const Softmax &softmax, const Expr &piece);

  Ptx ptx;
  Builder &b;
  ElementEmitter &elements;
  Op op;
  const llvm::DenseMap<Value, Value> &pointers;
  kernel::GpuAttentionAttr tiles;
  DType dtype;
  int64_t bytes, threads, pitch, rowsPerWarp, ownRows, columnTiles;
  /// Whether scores are scaled before the softmax, or only within it.
  bool scalesFirst;
  double scale;
  Lanes shared;
  Point origin;
  Expr thread, task, pieces, firstRow;
  Exprs batch;
  /// The warp's queries by depth, if they stay in registers.
  SmallVector<Values> queries;
};

/// The larger of two floats. It ignores a NaN, which the weights pass on.
Lanes larger(Lanes a, Lanes b);
/// In place of a largest score of -inf, one that gives its weights of 0.
Lanes orZero(Lanes largest);
/// 1 over the sum of weights, or 0 if no key has one.
Lanes inverse(Lanes total);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_TENSORCORES_ATTENTIONBLOCK_H
