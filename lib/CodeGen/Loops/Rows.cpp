//===- Rows.cpp - The row, and the row and column, schedules --------------===//

#include "Loops/Rows.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

static Stages::Keeping keepingOf(const Kernel &k, AxisSet row, int64_t rows) {
  if (!k.schedule.getKeep())
    return {};
  Stages::Keeping keeping = k.keeping(listOf(row));
  keeping.copies *= rows;
  return keeping;
}

Rows::Rows(Kernel &k, AxisSet row, int64_t tileRows)
    : axes(listOf(row)), stages(k.nest, row, keepingOf(k, row, tileRows)), k(k),
      tileRows(tileRows) {
  auto keep = [&](Value value) {
    kept.try_emplace(value, k.elements, prims::dtypeOf(value),
                     k.schedule.getLanes(), tileRows * k.countSlots(axes));
  };
  for (ReduceOp reduce : k.nest.reductions)
    if (setOf(reduce.getAxes()) != row) {
      columns.push_back(reduce);
      keep(reduce);
    }
  for (const Stage &stage : stages.loops)
    llvm::for_each(stage.saves, keep);
}

void Rows::walk(const Point &point, Loops::Visit visit) {
  k.walk(point, axes, {}, [&](const Point &at, ValueRange) {
    visit(at);
    return Values();
  });
}

Value Rows::restore(Value value, const Point &point, const Expr &member) {
  return kept.at(value).load(point, slotAt(point, member),
                             point.vector().lanes);
}

void Rows::save(Value value, const Point &point, Value emitted,
                const Expr &member) {
  kept.at(value).store(point, slotAt(point, member),
                       broadcast(k.b, emitted, point.vector().lanes));
}

void Rows::prefetch(const Point &point, const Stage &stage) {
  SmallVector<int64_t> others = k.otherThan(setOf(axes));
  if (others.empty())
    return;
  int64_t rowAxis = tileRows > 1 ? k.schedule.getTileAxis() : others.back();
  // With vectors across the rows, the next rows are a vector further on.
  int64_t step =
      rowAxis == k.schedule.getAxis() ? k.schedule.getLanes() : tileRows;
  k.prefetch(point, rowAxis, step, [&](const Access &access) {
    return !access.isStore && contains(k.nest.axesOf(access.op), rowAxis);
  });
  k.prefetch(point, rowAxis, 0, [&](const Access &access) {
    auto store = dyn_cast<StoreOp>(static_cast<Operation *>(access.op));
    return store && contains(k.nest.axesOf(store), rowAxis) &&
           !store.getStreaming() && !llvm::is_contained(stage.stores, store);
  });
}

SmallVector<Accumulator> Rows::accumulatorsOf(const Stage &stage,
                                              const Point &point) const {
  int64_t lanes = llvm::is_contained(axes, k.schedule.getAxis())
                      ? k.schedule.getLanes()
                      : point.vector().lanes;
  SmallVector<Accumulator> accumulators;
  for (ReduceOp reduce : stage.reductions)
    if (!llvm::is_contained(columns, reduce))
      accumulators.emplace_back(k, reduce, lanes);
  return accumulators;
}

void Rows::begin(const Stage &stage, const Point &at, const Expr &member) {
  for (Value value : stage.restores)
    k.body.define(value, at, restore(value, at, member));
  // With a single stage, prefetch further along the same row.
  if (stages.loops.size() == 1)
    k.prefetchAhead(at);
  // Otherwise prefetch the next rows in the costliest stage after the first,
  // where memory is idle for longest.
  else if (&stage == std::ranges::max_element(stages.loops.begin() + 1,
                                              stages.loops.end(), {},
                                              &Stage::cost))
    prefetch(at, stage);
}

void Rows::end(const Stage &stage, const Point &at, const Expr &member) {
  for (ReduceOp reduce : stage.reductions)
    if (llvm::is_contained(columns, reduce))
      save(reduce, at,
           Accumulator(k, reduce, at.vector().lanes)
               .add(restore(reduce, at), at));
  for (Value value : stage.saves)
    save(value, at, k.body.valueAt(value, at), member);
  k.body.store(stage.stores, at);
}

void Rows::emitRow(const Point &point) {
  for (const Stage &stage : stages.loops)
    k.accumulate(
        point, axes, accumulatorsOf(stage, point),
        [&](const Point &at) { begin(stage, at); },
        [&](const Point &at) { end(stage, at); });
  k.storeOnce(stages.rowStores, point);
}

void Rows::startColumns(const Point &piece) {
  walk(piece, [&](const Point &at) {
    for (ReduceOp reduce : columns)
      save(reduce, at, Accumulator(k, reduce, 1).start());
  });
}

void Rows::finishColumns(const Point &piece) {
  walk(piece, [&](const Point &at) {
    for (ReduceOp reduce : columns)
      k.body.define(reduce, at, restore(reduce, at));
    k.body.store(stages.columnStores, at);
  });
}

Expr codegen::emitRow(Kernel &k) {
  Rows rows(k, k.nest.reducedAxes());
  return k.parallel(k.otherThan(k.nest.reducedAxes()), rows.axes,
                    [&](const Point &point) { rows.emitRow(point); });
}

Expr codegen::emitRowColumn(Kernel &k) {
  auto cut = static_cast<int64_t>(*k.nest.op().getCut());
  Rows rows(k, k.nest.allAxes() & ~only(0) & ~only(cut));
  return k.parallel(0, k.otherThan(only(0)), [&](const Point &piece) {
    rows.startColumns(piece);
    k.loops.loop(piece, cut, [&](const Point &point) { rows.emitRow(point); });
    rows.finishColumns(piece);
  });
}
