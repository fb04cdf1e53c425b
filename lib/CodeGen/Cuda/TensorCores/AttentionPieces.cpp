//===- AttentionPieces.cpp - Attention whose keys are split among blocks --===//
//
// Whichever block arrives last combines the pieces, but always in one order, so
// the bits are the same in every run.
//
//===----------------------------------------------------------------------===//

#include "Cuda/TensorCores/AttentionBlock.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace LLVM = mlir::LLVM;
namespace vector = mlir::vector;

/// The columns that a thread combines, and the pieces that it loads at once.
static constexpr int64_t columnsAtOnce = 4, piecesAtOnce = 8;

static void storePair(Builder &b, Value first, Value second, Value pointer) {
  Value pair = vector::FromElementsOp::create(b, withLanes(first.getType(), 2),
                                              ValueRange{first, second});
  LLVM::StoreOp::create(b, pair, pointer, /*alignment=*/8);
}

Value AttentionBlock::pieceRow(const Point &at, const Expr &piece,
                               const Expr &row, const Expr &column) {
  return pointerTo(op.getScratch(), at,
                   ((task * pieces + piece) * op.rowsPerPiece() + row) *
                           op.piecePitch() +
                       column);
}

void AttentionBlock::storePiece(const Softmax &softmax, const Expr &piece) {
  const Expr &columns = op.sizeOf(Op::Column);
  for (int64_t own = 0; own < ownRows; ++own) {
    Expr row = rowOf(own), inRow = mod(thread, 4);
    origin.ifLess(firstRow + row, op.sizeOf(Op::Row), [&] {
      for (int64_t tile = 0; tile < columnTiles; ++tile)
        origin.ifLess(columnOf(tile), columns, [&] {
          const Value *pair = &softmax.sums[placeOf(own, tile, columnTiles)];
          storePair(b, pair[0], pair[1],
                    pieceRow(origin, piece, row, columnOf(tile)));
        });
      origin.ifLess(inRow, 1, [&] {
        storePair(b, softmax.largest[own], softmax.totals[own],
                  pieceRow(origin, piece, row, columns));
      });
    });
  }
}

/// The same online softmax, with a piece in place of a key.
void AttentionBlock::combinePieces(Point at, const Expr &row,
                                   const Expr &column) {
  auto wide = [&](Value x) { return ptx.wrap(broadcast(b, x, columnsAtOnce)); };
  auto element = [&](Value x, int64_t k) {
    return ptx.wrap(vector::ExtractOp::create(b, x, k));
  };
  Expr groups = ceilDiv(pieces, piecesAtOnce);
  auto addGroup = [&](const Expr &group, ValueRange before) -> Values {
    Expr first = group * piecesAtOnce;
    struct Part {
      Lanes largest, total, means;
    };
    SmallVector<Part, piecesAtOnce> parts;
    Lanes largest = ptx.wrap(before[0]);
    for (int64_t k = 0; k < piecesAtOnce; ++k) {
      auto load = [&](int64_t lanes, const Expr &place) {
        return ptx.wrap(LLVM::LoadOp::create(
            b, withLanes(b.getF32Type(), lanes),
            pieceRow(at, min(first + k, pieces - 1), row, place), lanes * 4));
      };
      Lanes pair = load(2, op.sizeOf(Op::Column));
      parts.push_back(
          {element(pair, 0), element(pair, 1), load(columnsAtOnce, column)});
      largest = larger(largest, parts.back().largest);
    }
    Lanes base = orZero(largest);
    Lanes earlier = weigh(ptx.wrap(before[0]), base) * ptx.wrap(before[1]);
    auto ifExists = [&](size_t k, Lanes value, Lanes otherwise) {
      Value exists = at.isLess(first + static_cast<int64_t>(k), pieces);
      return exists ? select(ptx.wrap(exists), value, otherwise) : value;
    };
    Lanes total = earlier;
    for (auto [k, part] : llvm::enumerate(parts)) {
      part.total = weigh(part.largest, base) * part.total;
      total = ifExists(k, total + part.total, total);
    }
    Lanes share = inverse(total);
    Lanes means = wide(earlier * share) * ptx.wrap(before[2]);
    for (auto [k, part] : llvm::enumerate(parts))
      means = ifExists(k, mulAdd(wide(part.total * share), part.means, means),
                       means);
    return {largest, total, means};
  };
  Values all = at.repeat(
      0, groups, groups,
      Values{ptx.f32(-INFINITY), ptx.f32(0), wide(ptx.f32(0))}, addGroup);
  Values means =
      llvm::map_to_vector(llvm::seq(columnsAtOnce), [&](int64_t k) -> Value {
        return element(all[2], k);
      });
  LLVM::StoreOp::create(
      b, resultOf(means, ptx.wrap(all[1])),
      pointerTo(op.getResult(), at,
                indexAt(Op::Result, firstRow + row, 0, column)),
      columnsAtOnce * bytes);
}

void AttentionBlock::finishPiece(const Softmax &softmax, const Expr &piece) {
  storePiece(softmax, piece);
  Device::barrier(b);
  ifThen(b, isEqual(ptx.thread(), 0), [&] {
    ptx.storeShared(ptx.arrive(pointerTo(op.getArrivals(), origin, task)),
                    shared);
  });
  Device::barrier(b);
  Lanes earlier = ptx.wrap(ptx.loadShared(b.getI32Type(), shared));
  ifThen(b, isEqual(earlier, inShared(origin, pieces - 1)), [&] {
    int64_t perRow = op.sizeOf(Op::Column).hint() / columnsAtOnce;
    Expr items = min(op.sizeOf(Op::Row) - firstRow, tiles.getRows()) * perRow;
    forRange(b, origin.emit(thread), origin.emit(items), threads,
             [&](Value counter) {
               Point at = origin;
               Expr item = at.addCounter(counter, tiles.getRows() * perRow);
               combinePieces(at, floorDiv(item, perRow),
                             mod(item, perRow) * columnsAtOnce);
             });
  });
}
