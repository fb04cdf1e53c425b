//===- Scatter.cpp - The scatter schedule ---------------------------------===//
//
// A task takes the ordered axes whole, for a block of the others. Of a block's
// owners, each stores only to its own rows.
//
//===----------------------------------------------------------------------===//

#include "Cpu/CpuKernel.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

/// Stores to the rows whose owners are from `first` up to `end`.
static void scatterOwnRows(CpuKernel &k, const Point &task, int64_t owners,
                           const Expr &first, const Expr &end) {
  StoreOp store = k.nest.stores.front();
  const Expr &rows = IndexedOp(store).getExprsAttr().getValue().back();
  k.loops.loop(task, listOf(k.nest.orderedAxes()), [&](const Point &at) {
    auto number = [&](const Expr &expr) {
      return k.elements.wrap(at.emit(expr));
    };
    // Clamped, as the store's address is.
    Lanes row = k.elements.wrap(k.body.valueAt(findScatteredRow(k.nest), at))
                    .resize(64, /*isSigned=*/true)
                    .emit<mlir::arith::MinUIOp>(number(rows - 1));
    Lanes isOwn =
        ((row & (owners - 1)) - number(first))
            .compare(mlir::arith::CmpIPredicate::ult, number(end - first));
    ifThen(k.b, isOwn, [&] {
      k.loops.loop(at, k.nest.rank() - 1, [&](const Point &point) {
        k.prefetchGathers(point);
        k.body.store(store, point);
      });
    });
  });
}

Expr codegen::emitScatter(CpuKernel &k) {
  auto schedule = cast<CpuScatterAttr>(k.schedule);
  SmallVector<int64_t> free = k.otherThan(k.nest.orderedAxes());
  int64_t steps = k.loops.countSteps(free), owners = schedule.getOwners();
  if (schedule.getParallelFrom() != 0)
    steps /= schedule.getTasks();
  SmallVector<int64_t> sizes = k.loops.blockSizes(free, steps);
  auto scatter = [&](const Point &task) {
    k.loops.loop(task, k.otherThan(0), [&](const Point &point) {
      k.prefetchGathers(point);
      k.body.store(k.nest.stores, point);
    });
  };
  Expr blocks = k.loops.countTasks(free, sizes), tasks = blocks * owners;
  if (free.size() != 1 || tasks == 1)
    return k.tasks(free, sizes, scatter);

  // A thread takes its whole blocks together, and so reads the indices once.
  Point range(k.b, k.nest.rank(), k.b.getI64Type());
  Expr begin = range.addCounter(k.b.getBlock()->getArgument(1), tasks + 1);
  Expr end = range.addCounter(k.b.getBlock()->getArgument(2), tasks + 1);
  auto limitTo = [&](const Expr &firstBlock, const Expr &endBlock) {
    auto stepOf = [&](const Expr &block) {
      return range.emit(
          min(block * sizes.front(), k.loops.stepsOf(free.front())));
    };
    range.limits[free.front()] = {stepOf(firstBlock), stepOf(endBlock)};
  };
  if (owners == 1) {
    limitTo(begin, end);
    scatter(range);
    return tasks;
  }
  // The range has part of a block, whole blocks, and part of another.
  Expr head = range.name(min(ceilDiv(begin, owners) * owners, end));
  Expr tail = range.name(max(floorDiv(end, owners) * owners, head));
  range.repeat(3, [&](const Expr &part) {
    auto pick = [&](const Expr &a, const Expr &b, const Expr &c) {
      return range.name(
          range.emit(a + (b - a) * min(part, 1) + (c - b) * max(part - 1, 0)),
          Range::highest / 2);
    };
    Expr from = pick(begin, head, tail), to = pick(head, tail, end);
    range.ifLess(from, to, [&] {
      limitTo(floorDiv(from, owners), ceilDiv(to, owners));
      scatterOwnRows(k, range, owners, mod(from, owners),
                     mod(to + owners - 1, owners) + 1);
    });
  });
  return tasks;
}
