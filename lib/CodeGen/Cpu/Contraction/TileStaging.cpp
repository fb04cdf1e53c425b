//===- TileStaging.cpp - A block of the right operand, on the stack -------===//
//
// It goes through the element emitter, so any strides, casts and windows are
// paid for once a block, and not once a tile.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Contraction/Tiles.h"
#include "Cpu/Shuffles.h"
#include "Loops/Indices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace arith = mlir::arith;

/// How many of an operand's rows cover memory's latency.
static constexpr int64_t rowsAhead = 8;

void Tiles::prefetchRight(const Point &point, size_t sum, int64_t axis,
                          int64_t distance) {
  Value right = product.rights[sum];
  if (product.isInPanels(right, lanes * vectors))
    return;
  k.prefetch(point, axis, distance, [&](const Access &access) {
    return k.nest.axesOf(access.op) == k.nest.axesOf(right) &&
           llvm::is_contained(sourcesOf(right), access.op);
  });
}

Value Tiles::stagedSlot(const Point &point, const Expr &panel,
                        const Expr &place, const Expr &vector) {
  return emitCount(
      k.b, point,
      (panel * (depth / least) + floorDiv(place, least)) * vectors + vector);
}

/// Two f32 that hold bf16 values, as the low and the high half of one.
static Value pairUp(Builder &b, ElementEmitter &elements, Value first,
                    Value second) {
  Value low = elements.bitcast(first, DType::F32, DType::I32);
  low = arith::ShRUIOp::create(b, low, integer(b, 16, low.getType()));
  Value high = elements.bitcast(second, DType::F32, DType::I32);
  return elements.bitcast(arith::OrIOp::create(b, low, high), DType::I32,
                          DType::F32);
}

void Tiles::put(const Point &point, size_t sum, const Expr &step,
                const Expr &place, ArrayRef<Value> terms) {
  for (int64_t term = 0; term < std::ssize(terms); term += least) {
    Value value = least == 2
                      ? pairUp(k.b, k.elements, terms[term], terms[term + 1])
                      : k.elements.toStorage(terms[term], dtype);
    staged[sum].store(k.b,
                      stagedSlot(point, floorDiv(step, vectors), place + term,
                                 mod(step, vectors)),
                      value);
  }
}

void Tiles::stageRows(const Point &point, const Block &block, size_t sum) {
  // What the stack held could be subnormal, and slow to multiply.
  if (!provablyDivides(lanes * vectors, k.nest.extents[product.axis]))
    when(point, block.firstPanel + block.panels - panels, [&] {
      int64_t slots = depth / least * vectors;
      Value zero = arith::ConstantOp::create(
          k.b,
          k.b.getZeroAttr(withLanes(k.elements.storageType(dtype), lanes)));
      repeat(point, 0, slots, slots, [&](const Point &at, const Expr &slot) {
        staged[sum].store(
            k.b, emitCount(k.b, at, (block.panels - 1) * slots + slot), zero);
      });
    });

  forRuns(point, block, {}, [&](const Point &start, const Run &run, auto) {
    return forTerms(
        start, run, least, {},
        [&](const Point &row, const Expr &offset, auto, auto) {
          k.loops.loop(withinColumns(row, block), product.axis, [&](Point at) {
            Values terms;
            for (int64_t term = 0; term < least; ++term) {
              bind(at, product.terms.back(), run.begin + offset + term);
              terms.push_back(broadcast(k.b,
                                        k.body.valueAt(product.rights[sum], at),
                                        at.vector().lanes));
            }
            prefetchRight(at, sum, product.terms.back(), rowsAhead);
            put(at, sum,
                at.axes[product.axis].step - block.firstPanel * vectors,
                run.place + offset, terms);
          });
          return Values();
        });
  });
}

/// Repeats a short vector, or a scalar.
static Value widen(Builder &b, Value value, int64_t lanes) {
  int64_t own = lanesOf(value);
  if (own == 1 || own == lanes)
    return broadcast(b, value, lanes);
  return mlir::vector::ShuffleOp::create(
      b, value, value, llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
        return lane % own;
      }));
}

void Tiles::stageTurned(const Point &point, const Block &block, size_t sum) {
  const Expr &columns = k.nest.extents[product.axis];
  bool overhangs = !provablyDivides(lanes * vectors, columns);
  auto stageVector = [&](Point start, const Expr &step) {
    // Columns past the end repeat the last one.
    Exprs positions;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      Expr column = (block.firstPanel * vectors + step) * lanes + lane;
      positions.push_back(
          overhangs ? name(start, min(column, columns - 1), columns) : column);
    }
    forRuns(start, block, {}, [&](const Point &first, const Run &run, auto) {
      auto turnSquare = [&](Point at, const Expr &offset, int64_t terms, auto) {
        bind(at, product.terms.back(), run.begin + offset, terms);
        Values square;
        for (const Expr &column : positions) {
          bind(at, product.axis, column);
          prefetchRight(at, sum, product.axis, lanes);
          square.push_back(
              widen(k.b, k.body.valueAt(product.rights[sum], at), lanes));
        }
        turn(k.b, square);
        square.truncate(terms);
        put(at, sum, step, run.place + offset, square);
        return Values();
      };
      return forTerms(first, run, lanes, {}, turnSquare);
    });
  };
  repeat(point, 0, block.panels * vectors, panelsPerBlock * vectors,
         stageVector);
}

void Tiles::stage(const Point &point, const Block &block) {
  for (size_t sum = 0; sum < staged.size(); ++sum)
    if (product.runsAlongTerms(product.rights[sum]))
      stageTurned(point, block, sum);
    else
      stageRows(point, block, sum);
}
