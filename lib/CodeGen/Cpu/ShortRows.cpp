//===- ShortRows.cpp - The row schedule, for a tile of rows ---------------===//
//
// Each stage runs over all the rows of a tile, so that none waits for another.
// Their lanes are then folded together, and what follows from a row's sums is
// computed for the whole tile as one vector.
//
//===----------------------------------------------------------------------===//

#include "Cpu/CpuKernel.h"
#include "Cpu/Shuffles.h"
#include "Loops/Rows.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

/// The values that wait for a reduction, and that the loops over a row use.
static SmallVector<Value> findRowValues(const Analysis &nest) {
  AxisSet row = nest.reducedAxes();
  auto isInLoop = [&](Operation *op) {
    return isa<ReduceOp>(op) || (nest.axesOf(op) & row) != 0;
  };
  SmallVector<Value> values;
  for (Operation &op : *nest.body)
    for (Value value : op.getResults())
      if ((nest.axesOf(value) & row) == 0 && nest.readyAt(value) > 0 &&
          llvm::any_of(value.getUsers(), isInLoop))
        values.push_back(value);
  return values;
}

Expr codegen::emitShortRows(CpuKernel &k) {
  int64_t tileAxis = k.schedule.getTileAxis(), size = k.schedule.getTileRows();
  Rows rows(k, k.nest.reducedAxes(), size);
  llvm::MapVector<Value, Scratch> rowValues, partials;
  for (Value value : findRowValues(k.nest))
    rowValues.try_emplace(value, k.elements, prims::dtypeOf(value), 1, size);
  for (ReduceOp reduce : k.nest.reductions)
    partials.try_emplace(reduce, k.elements, prims::dtypeOf(reduce), size,
                         size);
  auto partialsOf = [&](const Accumulator &accumulator) -> Scratch & {
    return partials.find(accumulator.op)->second;
  };

  auto emitTile = [&](const Point &tile) {
    int64_t most = std::min(tile.axes[tileAxis].count.range().max, size);
    auto lanes = static_cast<int64_t>(llvm::bit_ceil<uint64_t>(most));
    Point across = k.loops.vectorize(tile, tileAxis, lanes);
    for (auto [number, stage] : llvm::enumerate(rows.stages.loops)) {
      for (auto &[value, slots] : rowValues)
        if (k.nest.readyAt(value) == number)
          slots.store(tile, 0,
                      broadcast(k.b, k.body.valueAt(value, across), lanes));
      SmallVector<Accumulator> accumulators = rows.accumulatorsOf(stage, tile);
      k.loops.each(tile, tileAxis, [&](const Point &row) {
        Expr member = row.axes[tileAxis].start - tile.axes[tileAxis].start;
        for (auto &[value, slots] : rowValues)
          if (k.nest.readyAt(value) <= number)
            k.body.define(value, row, slots.load(row, member, 1));
        Values sums = k.sumLanes(
            row, rows.axes, accumulators,
            [&](const Point &at) { rows.begin(stage, at, member); },
            [&](const Point &at) { rows.end(stage, at, member); });
        for (auto [accumulator, sum] : llvm::zip_equal(accumulators, sums))
          partialsOf(accumulator)
              .store(row, member, accumulator.foldLanes(sum, size));
      });
      for (const Accumulator &accumulator : accumulators) {
        // A short tile repeats its last row.
        Values square =
            llvm::map_to_vector(llvm::seq(size), [&](int64_t member) {
              return partialsOf(accumulator)
                  .load(tile, min(member, tile.axes[tileAxis].count - 1), size);
            });
        Value sums = foldEach(k.b, square, [&](Value x, Value y) {
          return accumulator.combine(x, y);
        });
        accumulator.finish(someLanes(k.b, sums, 0, lanes), across);
      }
    }
    k.body.store(rows.stages.rowStores, across);
  };
  return k.parallel(k.otherThan(k.nest.reducedAxes()), rows.axes, emitTile);
}
