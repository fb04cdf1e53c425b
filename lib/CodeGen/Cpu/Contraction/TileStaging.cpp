//===- TileStaging.cpp - A block of the right operand, on the stack -------===//
//
// It goes through the element emitter, so any strides, casts and windows are
// paid for once a block, and not once a tile.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Contraction/Tiles.h"
#include "Cpu/Shuffles.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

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

Expr Tiles::stagedSlot(const Expr &panel, const Expr &place,
                       const Expr &vector) const {
  int64_t unit = dot.termsPerLane;
  return (panel * (depth / unit) + floorDiv(place, unit)) * vectors + vector;
}

void Tiles::put(const Point &point, size_t sum, const Expr &step,
                const Expr &place, ArrayRef<Value> terms) {
  for (int64_t term = 0; term < std::ssize(terms); term += dot.termsPerLane) {
    Value value =
        packTerms(k.elements, dot, terms.slice(term, dot.termsPerLane));
    staged[sum].store(
        point,
        stagedSlot(floorDiv(step, vectors), place + term, mod(step, vectors)),
        value);
  }
}

void Tiles::stageRows(Point point, const Block &block, size_t sum) {
  // Zero the last panel first: stale values in its overhang could be subnormal,
  // and slow to multiply.
  if (!provablyDivides(lanes * vectors, k.nest.extents[product.axis]))
    point.ifLess(-1, block.firstPanel + block.panels - panels, [&] {
      int64_t slots = depth / dot.termsPerLane * vectors;
      Value zero = integer(k.b, 0,
                           withLanes(k.elements.registerType(
                                         prims::dtypeOf(product.rights[sum])),
                                     lanes));
      point.repeat(slots, [&](const Expr &slot) {
        staged[sum].store(point, (block.panels - 1) * slots + slot, zero);
      });
    });

  forRuns(point, block, {}, [&](Point row, const Run &run, auto) {
    return run.terms.forGroups(
        row, dot.termsPerLane, dot.termsPerLane, {},
        [&](const Expr &offset, auto, auto) {
          k.loops.loop(withinColumns(row, block), product.axis, [&](Point at) {
            Values terms;
            for (int64_t term = 0; term < dot.termsPerLane; ++term) {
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

void Tiles::stageTransposed(Point point, const Block &block, size_t sum) {
  const Expr &columns = k.nest.extents[product.axis];
  bool overhangs = !provablyDivides(lanes * vectors, columns);
  auto stageVector = [&](const Expr &step) {
    // Columns past the end repeat the last one.
    Exprs positions;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      Expr column = (block.firstPanel * vectors + step) * lanes + lane;
      positions.push_back(
          overhangs ? point.freeze(min(column, columns - 1), columns) : column);
    }
    forRuns(point, block, {}, [&](Point at, const Run &run, auto) {
      auto transposeSquare = [&](const Expr &offset, int64_t terms, auto) {
        bind(at, product.terms.back(), run.begin + offset, terms);
        Values square;
        for (const Expr &column : positions) {
          bind(at, product.axis, column);
          prefetchRight(at, sum, product.axis, lanes);
          square.push_back(someLanes(
              k.b, k.body.valueAt(product.rights[sum], at), 0, lanes));
        }
        transpose(k.b, square);
        square.truncate(terms);
        put(at, sum, step, run.place + offset, square);
        return Values();
      };
      return run.terms.forGroups(at, lanes, dot.termsPerLane, {},
                                 transposeSquare);
    });
  };
  point.repeat(0, block.panels * vectors, panelsPerBlock * vectors,
               stageVector);
}

void Tiles::stage(const Point &point, const Block &block) {
  for (size_t sum = 0; sum < staged.size(); ++sum)
    if (product.runsAlongTerms(product.rights[sum]))
      stageTransposed(point, block, sum);
    else
      stageRows(point, block, sum);
}
