//===- Column.cpp - The column schedule -----------------------------------===//

#include "Cpu/CpuKernel.h"
#include "Loops/Accumulator.h"
#include "Loops/Stages.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

namespace {
/// The totals of a block of columns.
class Totals {
public:
  explicit Totals(Kernel &k);

  void emitBlock(const Point &block);

private:
  Accumulator accumulator(ReduceOp reduce, const Point &at) const {
    return {k, reduce, at.vector().lanes};
  }
  Value load(ReduceOp reduce, Point at) const {
    return totals.at(reduce).load(at, at.localStep(axis), at.vector().lanes);
  }
  void store(ReduceOp reduce, Point at, Value total) const {
    totals.at(reduce).store(at, at.localStep(axis), total);
  }
  /// Supplies the results of the stages before `stage`.
  void defineResults(const Point &at, const Stage *stage);
  void addRows(const Point &at, ArrayRef<int64_t> rows, const Stage &stage);

  Kernel &k;
  CpuBlockedColumnAttr schedule;
  int64_t axis;
  Stages stages;
  llvm::DenseMap<Operation *, Scratch> totals;
};
} // namespace

Totals::Totals(Kernel &k)
    : k(k), schedule(cast<CpuBlockedColumnAttr>(k.schedule)),
      axis(k.schedule.getAxis()), stages(k.nest, k.nest.reducedAxes(), {}) {
  for (ReduceOp reduce : k.nest.reductions)
    totals.try_emplace(reduce, k.elements,
                       Accumulator(k, reduce, 1).totalType(),
                       k.schedule.getLanes(), schedule.getVectors());
}

void Totals::defineResults(const Point &at, const Stage *stage) {
  for (const Stage &earlier : ArrayRef(stages.loops.begin(), stage))
    for (ReduceOp reduce : earlier.reductions)
      k.body.define(reduce, at,
                    accumulator(reduce, at).fromTotal(load(reduce, at)));
}

void Totals::addRows(const Point &at, ArrayRef<int64_t> rows,
                     const Stage &stage) {
  defineResults(at, &stage);
  Values partials = llvm::map_to_vector(stage.reductions, [&](ReduceOp op) {
    return accumulator(op, at).start();
  });
  partials = k.loops.loop(
      at, rows, partials, [&](const Point &point, ValueRange sums) {
        k.prefetch(
            point, rows.front(),
            ceilDiv(schedule.getRows(), k.loops.countSteps(rows.drop_front()))
                .hint(),
            [&](const Access &access) {
              return !access.isStore &&
                     contains(k.nest.axesOf(access.op), rows.front());
            });
        Values next;
        for (auto [reduce, sum] : llvm::zip_equal(stage.reductions, sums))
          next.push_back(accumulator(reduce, at).add(sum, point));
        k.body.store(stage.stores, point);
        return next;
      });
  for (auto [reduce, partial] : llvm::zip_equal(stage.reductions, partials))
    store(reduce, at,
          accumulator(reduce, at).addToTotal(load(reduce, at), partial));
}

void Totals::emitBlock(const Point &block) {
  k.loops.loop(block, axis, [&](const Point &at) {
    for (ReduceOp reduce : k.nest.reductions)
      store(reduce, at, accumulator(reduce, at).startTotal());
  });
  for (const Stage &stage : stages.loops)
    k.loops.blocks(block, listOf(k.nest.reducedAxes()), schedule.getRows(), {},
                   [&](const Point &rows, ArrayRef<int64_t> rest, ValueRange) {
                     k.loops.loop(rows, axis, [&](const Point &at) {
                       addRows(at, rest, stage);
                     });
                     return Values();
                   });
  k.loops.loop(block, axis, [&](const Point &at) {
    defineResults(at, stages.loops.end());
    k.body.store(stages.rowStores, at);
  });
}

Expr codegen::emitBlockedColumn(CpuKernel &k) {
  int64_t axis = k.schedule.getAxis();
  SmallVector<int64_t> outer = k.otherThan(k.nest.reducedAxes() | only(axis));
  SmallVector<int64_t> axes = outer, sizes(outer.size(), 1);
  axes.push_back(axis);
  sizes.push_back(cast<CpuBlockedColumnAttr>(k.schedule).getVectors());
  Totals totals(k);
  return k.tasks(axes, sizes, [&](const Point &task) {
    k.loops.loop(task, outer,
                 [&](const Point &block) { totals.emitBlock(block); });
  });
}
