//===- Scatter.cpp - The scatter schedule ---------------------------------===//
//
// A task takes the ordered axes whole. It has either a block of the other axes,
// or a range of the rows that the indices pick.
//
//===----------------------------------------------------------------------===//

#include "Cpu/CpuKernel.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;

/// The indices that are tested at once. A branch for each would be
/// mispredicted.
static constexpr int64_t batch = 32;

/// A loop over the numbers of the bits that are set, from the lowest.
static Values forEachBit(Builder &b, Value bits, ValueRange carried,
                         function_ref<Values(Value, ValueRange)> body) {
  mlir::OpBuilder::InsertionGuard guard(b);
  Values state(carried);
  state.push_back(bits);
  mlir::TypeRange types{ValueRange(state)};
  auto loop = scf::WhileOp::create(b, types, state);
  auto enter = [&](mlir::Region &region) -> ValueRange {
    return b
        .createBlock(&region, {}, types,
                     SmallVector<mlir::Location>(types.size(), b.getLoc()))
        ->getArguments();
  };
  auto number = [&](int64_t n) { return integer(b, n, bits.getType()); };
  ValueRange now = enter(loop.getBefore());
  scf::ConditionOp::create(
      b,
      arith::CmpIOp::create(b, arith::CmpIPredicate::ne, now.back(), number(0)),
      now);
  now = enter(loop.getAfter());
  Value left = now.back();
  Values next = body(LLVM::CountTrailingZerosOp::create(
                         b, left.getType(), left, /*is_zero_poison=*/true),
                     now.drop_back());
  next.push_back(arith::AndIOp::create(
      b, left, arith::SubIOp::create(b, left, number(1))));
  scf::YieldOp::create(b, next);
  return loop.getResults().drop_back();
}

/// A run of updates to one row, as a bag of embeddings has, would each wait for
/// the last to pass through memory. So if a row is one step, the loops carry
/// its number and its values. These are the first, or nothing.
static Values startRuns(CpuKernel &k) {
  StoreOp store = k.nest.stores.front();
  int64_t last = k.nest.rank() - 1;
  Value row = findScatteredRow(k.nest);
  if (!row || !store.getCombiner() || k.schedule.getAxis() != last ||
      k.loops.stepsOf(last) != 1 || !k.nest.extents[last].isConstant())
    return {};
  auto lanes = static_cast<int64_t>(
      llvm::bit_ceil<uint64_t>(k.nest.extents[last].hint()));
  return {integer(k.b, -1, k.b.getI64Type()),
          integer(k.b, 0,
                  withLanes(
                      k.elements.registerType(prims::dtypeOf(store.getValue())),
                      lanes))};
}

static Expr countRows(CpuKernel &k) {
  return IndexedOp(k.nest.stores.front()).getExprsAttr().getValue().back();
}

/// The row that an update goes to. It is clamped, as an address is.
static Lanes rowAt(CpuKernel &k, const Point &point, int64_t lanes = 1) {
  unsigned bits = lanes > 1 && fitsIn32Bits(countRows(k)) ? 32 : 64;
  auto spread = [&](Value value) {
    return k.elements.wrap(broadcast(k.b, value, lanes))
        .resize(bits, /*isSigned=*/true);
  };
  return spread(k.body.valueAt(findScatteredRow(k.nest), point))
      .emit<arith::MinUIOp>(spread(point.emit(countRows(k) - 1)));
}

static Values scatter(CpuKernel &k, const Point &task, Kernel::Axes axes,
                      ValueRange run) {
  return k.loops.loop(
      task, axes, run, [&](const Point &point, ValueRange last) -> Values {
        k.prefetchGathers(point);
        if (last.empty()) {
          k.body.store(k.nest.stores, point);
          return {};
        }
        Lanes row = rowAt(k, point);
        return {row, k.body.combine(k.nest.stores.front(), point,
                                    isEqual(row, k.elements.wrap(last[0])),
                                    last[1])};
      });
}

/// Makes the updates to the rows from `first` up to `end`.
static void scatterToRows(CpuKernel &k, const Point &task, const Expr &first,
                          const Expr &end) {
  int64_t axis = k.nest.rank() - 2;
  auto findOwn = [&](const Point &at) {
    Lanes row = rowAt(k, k.loops.vectorize(at, axis, batch), batch);
    auto number = [&](const Expr &expr) {
      return k.elements.wrap(at.emit(expr));
    };
    auto bound = [&](const Expr &expr) {
      return k.elements.wrap(
          broadcast(k.b,
                    number(min(expr, countRows(k)))
                        .resize(row.width(), /*isSigned=*/true),
                    batch));
    };
    Value bits =
        LLVM::BitcastOp::create(k.b, k.b.getIntegerType(batch),
                                (row > bound(first - 1)) & (row < bound(end)));
    return k.elements.wrap(bits).resize(64, /*isSigned=*/false) &
           ((number(1) << number(at.axes[axis].count)) - 1);
  };
  k.loops.loop(task, llvm::to_vector(llvm::seq(axis)), [&](Point outer) {
    auto take = [&](const Expr &start, const Expr &count, ValueRange run) {
      Point at = k.loops.pick(outer, axis, start);
      at.axes[axis].count = count;
      return forEachBit(k.b, findOwn(at), run, [&](Value bit, ValueRange last) {
        Point one = outer;
        Expr place = start + one.addCounter(bit, count);
        return scatter(k, k.loops.pick(one, axis, place), axis + 1, last);
      });
    };
    Expr whole = floorDiv(k.nest.extents[axis], batch),
         rest = mod(k.nest.extents[axis], batch);
    Values run =
        outer.repeat(whole, startRuns(k), [&](const Expr &n, ValueRange last) {
          return take(n * batch, batch, last);
        });
    outer.ifLess(0, rest, [&] { take(whole * batch, rest, run); });
  });
}

Expr codegen::emitScatter(CpuKernel &k) {
  auto schedule = cast<CpuScatterAttr>(k.schedule);
  SmallVector<int64_t> free = k.otherThan(k.nest.orderedAxes()),
                       all = k.otherThan(0);
  int64_t steps = k.loops.countSteps(free), owners = schedule.getOwners();
  if (schedule.getParallelFrom() != 0)
    steps = llvm::divideCeilSigned(steps, schedule.getTasks());
  SmallVector<int64_t> sizes = k.loops.blockSizes(free, steps);
  Expr tasks = owners > 1 ? owners : k.loops.countTasks(free, sizes);
  if (free.size() != 1 || tasks == 1)
    return k.tasks(free, sizes, [&](const Point &task) {
      scatter(k, task, all, startRuns(k));
    });

  // A thread takes its whole range of tasks together, and so reads the indices
  // once.
  Point range(k.b, k.nest.rank(), k.b.getI64Type());
  Expr begin = range.addCounter(k.b.getBlock()->getArgument(1), tasks + 1);
  Expr end = range.addCounter(k.b.getBlock()->getArgument(2), tasks + 1);
  if (owners == 1) {
    auto stepOf = [&](const Expr &task) {
      return range.emit(
          min(task * sizes.front(), k.loops.stepsOf(free.front())));
    };
    range.limits[free.front()] = {stepOf(begin), stepOf(end)};
    scatter(k, range, all, {});
    return tasks;
  }
  Expr each = ceilDiv(countRows(k), owners);
  ifThen(
      k.b, range.isLess(end - begin, tasks),
      [&] { scatterToRows(k, range, begin * each, end * each); },
      // A thread that is alone need not ask who owns a row.
      [&] { scatter(k, range, all, startRuns(k)); });
  return tasks;
}
