//===- Rows.cpp - The row, and the row and column, schedules --------------===//

#include "Loops/Accumulator.h"
#include "Loops/Indices.h"
#include "Loops/Stages.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

namespace {
/// Takes rows through their stages.
class Rows {
public:
  Rows(Kernel &k, AxisSet row);

  void emitRow(const Point &point);
  /// Starts and ends the columns' sums for one piece of the rows.
  void startColumns(const Point &piece);
  void finishColumns(const Point &piece);

  SmallVector<int64_t> axes;

private:
  Value slotAt(const Point &point) {
    return Address{.counters = point.counters}.emitWide(k.b,
                                                        k.slotOf(point, axes));
  }
  void walk(const Point &point, Loops::Visit visit) {
    k.walk(point, axes, {}, [&](const Point &at, ValueRange) {
      visit(at);
      return Values();
    });
  }
  Scratch makeScratch(Value value) {
    DType dtype = prims::dtypeOf(value);
    return {k.b,
            dtype == DType::Bool ? k.elements.storageType(dtype)
                                 : k.elements.registerType(dtype),
            k.schedule.getLanes(), k.countSlots(axes)};
  }
  Value restore(Value value, const Point &point);
  void save(Value value, const Point &point, Value emitted);
  /// Fetches the next row's operands, and the lines that other stages store to.
  void prefetch(const Point &point, const Stage &stage);

  Kernel &k;
  Stages stages;
  SmallVector<ReduceOp> columns;
  llvm::DenseMap<Value, Scratch> scratch;
};
} // namespace

Rows::Rows(Kernel &k, AxisSet row)
    : axes(listOf(row)), k(k),
      stages(k.nest, row,
             k.schedule.getKeep() != 0 ? k.keeping(axes) : Stages::Keeping()) {
  for (ReduceOp reduce : k.nest.reductions)
    if (setOf(reduce.getAxes()) != row) {
      columns.push_back(reduce);
      scratch.try_emplace(reduce, makeScratch(reduce));
    }
  for (const Stage &stage : stages.loops)
    for (Value value : stage.saves)
      scratch.try_emplace(value, makeScratch(value));
}

Value Rows::restore(Value value, const Point &point) {
  Value loaded =
      scratch.at(value).load(k.b, slotAt(point), point.vector().lanes);
  return prims::dtypeOf(value) == DType::Bool
             ? k.elements.fromStorage(loaded, DType::Bool)
             : loaded;
}

void Rows::save(Value value, const Point &point, Value emitted) {
  emitted = broadcast(k.b, emitted, point.vector().lanes);
  if (prims::dtypeOf(value) == DType::Bool)
    emitted = k.elements.toStorage(emitted, DType::Bool);
  scratch.at(value).store(k.b, slotAt(point), emitted);
}

void Rows::prefetch(const Point &point, const Stage &stage) {
  int64_t rowAxis = k.otherThan(setOf(axes)).back();
  k.prefetch(point, rowAxis, 1, [&](const Access &access) {
    return !access.isStore && contains(k.nest.axesOf(access.op), rowAxis);
  });
  k.prefetch(point, rowAxis, 0, [&](const Access &access) {
    auto store = dyn_cast<StoreOp>(static_cast<Operation *>(access.op));
    return store && contains(k.nest.axesOf(store), rowAxis) &&
           !store.getStreaming() && !llvm::is_contained(stage.stores, store);
  });
}

void Rows::emitRow(const Point &point) {
  // The memory is idle for longest in the costliest stage after the first.
  const Stage *busiest = nullptr;
  if (k.schedule.getPrefetch() != 0)
    busiest = std::ranges::max_element(stages.loops.begin() + 1,
                                       stages.loops.end(), {}, &Stage::cost);
  int64_t lanes = llvm::is_contained(axes, k.schedule.getAxis())
                      ? k.schedule.getLanes()
                      : point.vector().lanes;
  for (const Stage &stage : stages.loops) {
    SmallVector<Accumulator> accumulators;
    for (ReduceOp reduce : stage.reductions)
      if (!llvm::is_contained(columns, reduce))
        accumulators.emplace_back(k, reduce, lanes);
    auto before = [&](const Point &at) {
      for (Value value : stage.restores)
        k.body.define(value, at, restore(value, at));
      if (&stage == busiest)
        prefetch(at, stage);
    };
    auto after = [&](const Point &at) {
      for (ReduceOp reduce : stage.reductions)
        if (llvm::is_contained(columns, reduce))
          save(reduce, at,
               Accumulator(k, reduce, at.vector().lanes)
                   .add(restore(reduce, at), at));
      for (Value value : stage.saves)
        save(value, at, k.body.valueAt(value, at));
      k.body.store(stage.stores, at);
    };
    k.accumulate(point, axes, accumulators, before, after);
  }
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
  auto cut =
      static_cast<int64_t>(*cast<NestOp>(k.nest.body->getParentOp()).getCut());
  Rows rows(k, k.nest.allAxes() & ~only(0) & ~only(cut));
  return k.parallel(0, k.otherThan(only(0)), [&](const Point &piece) {
    rows.startColumns(piece);
    k.loops.loop(piece, cut, [&](const Point &point) { rows.emitRow(point); });
    rows.finishColumns(piece);
  });
}
