//===- CudaKernel.cpp - A kernel as blocks of teams of threads ------------===//

#include "Cuda/CudaKernel.h"
#include "Loops/Accumulator.h"
#include "Loops/Indices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

CudaKernel::CudaKernel(Builder &b, ElementEmitter &elements,
                       const Analysis &nest, ScheduleAttr schedule, Body body,
                       Loops loops, Device &device)
    : Kernel(b, elements, nest, schedule, std::move(body), std::move(loops)),
      device(device) {
  // Counters run somewhat past the positions, by idle threads and last steps.
  Expr positions =
      product(nest.isCut ? nest.extents.drop_front() : nest.extents);
  indexType = b.getIntegerType(fitsIn32Bits(positions * 2) ? 32 : 64);
}

Expr CudaKernel::begin(Point &point, const Expr &blocks) {
  auto widen = [&](Value index) {
    return indexType.isInteger(32)
               ? index
               : arith::ExtUIOp::create(b, indexType, index);
  };
  thread =
      point.addCounter(widen(Device::threadIndex(b)), schedule.getThreads());
  return point.addCounter(widen(Device::blockIndex(b)), blocks);
}

void CudaKernel::ifLess(const Point &point, const Expr &a, const Expr &limit,
                        function_ref<void()> run) {
  loops.ifLess(point, a, limit, {}, [&] {
    run();
    return Values();
  });
}

/// Puts the axis of the vectors last, so that neighbouring threads walk it.
static SmallVector<int64_t> coalesced(ArrayRef<int64_t> axes,
                                      int64_t vectorAxis) {
  auto order = llvm::filter_to_vector(
      axes, [&](int64_t axis) { return axis != vectorAxis; });
  order.resize(axes.size(), vectorAxis);
  return order;
}

Expr CudaKernel::parallel(Axes axes, Axes, Loops::Visit visit) {
  int64_t size = schedule.getTeam(), apart = schedule.getTile();
  int64_t teamsPerBlock = schedule.getThreads() / size;
  SmallVector<int64_t> order = coalesced(axes, schedule.getAxis());
  teams = loops.countTasks(order);
  Expr blocks = ceilDiv(teams, teamsPerBlock);

  Point point(nest.rank(), indexType);
  Expr block = begin(point, blocks);
  member = mod(floorDiv(thread, apart), size);
  team = block * teamsPerBlock + floorDiv(thread, apart * size) * apart +
         mod(thread, apart);
  auto run = [&] {
    loops.loop(loops.task(point, min(team, teams - 1), order), order, visit);
  };
  if (size == 1)
    ifLess(point, team, teams, run);
  else
    run();
  return blocks;
}

int64_t CudaKernel::countSlots(Axes row) const {
  return ceilDiv(loops.countTasks(row), schedule.getTeam()).hint();
}

Stages::Keeping CudaKernel::keeping(Axes row) const {
  // Even a load is worth keeping, in up to 64 registers.
  return {.copies = schedule.getLanes() * countSlots(row),
          .bytes = 256,
          .leastCost = 1};
}

/// Takes the aligned vectors of a row that starts anywhere, then what is left
/// at its two ends.
Values CudaKernel::walkPeeled(const Point &point, int64_t axis,
                              const Expr &first, int64_t stride,
                              ValueRange carried, Loops::Carry visit) {
  const Access &lead = *llvm::find_if(nest.accesses, [&](const Access &access) {
    return nest.strideOf(access, axis) == 1;
  });
  int64_t lanes = schedule.getLanes();
  Expr base = point.locate(lead.index());
  Expr head = ceilDiv(base, lanes) * lanes - base;
  // The range of `head` is hidden in a difference, so the counts say it again.
  Expr headCount = mod(-base, lanes);
  Expr vectors = floorDiv(nest.extents[axis] - headCount, lanes);
  Expr tail = headCount + vectors * lanes;

  Values values = carried;
  for (const Loops::Run &run :
       {Loops::Run{0, vectors, head, lanes, lanes},
        Loops::Run{0, headCount, 0, 1, 1},
        Loops::Run{0, mod(nest.extents[axis] - headCount, lanes), tail, 1,
                   1}}) {
    if (run.steps == 0)
      continue;
    Point share = point;
    share.limits[axis] = {emitCount(b, point, first),
                          emitCount(b, point, run.steps), false, stride};
    values = loops.loop(share, axis, run, values, visit);
  }
  return values;
}

Values CudaKernel::walk(const Point &point, Axes row, ValueRange carried,
                        Loops::Carry visit) {
  SmallVector<int64_t> order = coalesced(row, schedule.getAxis());
  Expr steps = loops.countTasks(order), first = member;
  int64_t stride = schedule.getTeam();
  // The pieces of a cut reduction take turns, as if they were one large team.
  if (nest.isCut && schedule.getKind() != ScheduleKind::RowColumn) {
    first += point.axes[0].start * stride;
    stride *= nest.extents[0].hint();
  }
  if (schedule.getTeam() != 1)
    first += min(max(team - teams + 1, 0), 1) * steps;
  if (schedule.getPeel() != 0)
    return walkPeeled(point, order.back(), first, stride, carried, visit);

  auto visitStep = [&](Point at, Value step, ValueRange values) {
    Expr number = at.addCounter(step, steps);
    return loops.loop(loops.task(at, number, order), order, values, visit);
  };
  if (schedule.getKeep() == 0)
    return loops.count(emitCount(b, point, first), emitCount(b, point, steps),
                       stride, carried, [&](Value step, ValueRange values) {
                         return visitStep(point, step, values);
                       });
  // Unrolled, so that what is kept for each step can be in registers.
  Values values = carried;
  for (Point at = point; at.turn < countSlots(row); ++at.turn) {
    Expr step = first + at.turn * stride;
    values = loops.ifLess(at, step, steps, values, [&] {
      return visitStep(at, emitCount(b, at, step), values);
    });
  }
  return values;
}

Value CudaKernel::sharedSlot(const Point &point, mlir::Type type,
                             const Expr &slot) {
  auto vector = dyn_cast<mlir::VectorType>(type);
  int64_t bytes = (vector ? vector.getNumElements() : 1) *
                  getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8;
  Value base = device.shared(b, (slot.range().max + 1) * bytes);
  return LLVM::GEPOp::create(b, base.getType(), b.getI8Type(), base,
                             emitCount(b, point, slot * bytes));
}

/// Gives every member the team's sum, added in a fixed order: by shuffles
/// within a warp, then through shared memory.
Value CudaKernel::sumTeam(const Point &point, const Accumulator &accumulator,
                          Value sum) {
  int64_t apart = schedule.getTile(), span = apart * schedule.getTeam();
  for (int64_t distance = apart; distance < std::min(span, warpSize);
       distance *= 2) {
    Value partner = arith::XOrIOp::create(b, Device::threadIndex(b),
                                          integer(b, distance, b.getI32Type()));
    sum = accumulator.combine(sum, Device::shuffle(b, sum, partner));
  }
  if (span <= warpSize)
    return sum;

  DType dtype = accumulator.dtype();
  Value stored = elements.toStorage(sum, dtype);
  unsigned alignment = std::min<int64_t>(lanesOf(sum) * info(dtype).bytes, 16);
  auto slotOfWarp = [&](const Expr &warp) {
    return sharedSlot(point, stored.getType(),
                      warp * apart + mod(thread, apart));
  };
  ifLess(point, mod(thread, warpSize), apart, [&] {
    LLVM::StoreOp::create(b, stored, slotOfWarp(floorDiv(thread, warpSize)),
                          alignment);
  });
  Device::barrier(b);
  int64_t warps = span / warpSize;
  for (int64_t warp = 0; warp < warps; ++warp) {
    Value slot = slotOfWarp(floorDiv(thread, span) * warps + warp);
    Value part = elements.fromStorage(
        LLVM::LoadOp::create(b, stored.getType(), slot, alignment), dtype);
    sum = warp == 0 ? part : accumulator.combine(sum, part);
  }
  // The next reduction uses the same memory.
  Device::barrier(b);
  return sum;
}

Values CudaKernel::sumRow(const Point &point, Axes row,
                          ArrayRef<Accumulator> accumulators, SumOver sumOver) {
  Values sums = sumOver(point, row);
  for (auto [accumulator, sum] : llvm::zip_equal(accumulators, sums))
    sum = sumTeam(point, accumulator, accumulator.foldLanes(sum));
  return sums;
}

void CudaKernel::storeOnce(ArrayRef<StoreOp> stores, const Point &point) {
  if (stores.empty() || schedule.getTeam() == 1)
    return body.store(stores, point);
  // Other members may still have to read what is overwritten.
  Effects effects(nest.body->getParentOp());
  if (llvm::any_of(stores, [&](StoreOp op) {
        return effects.reads.contains(op.getBuffer());
      }))
    Device::barrier(b);
  ifLess(point, member + max(team - teams + 1, 0), 1,
         [&] { body.store(stores, point); });
}

/// A scatter is the same, but a thread takes its ordered axes whole.
Expr codegen::emitPointwise(CudaKernel &k) {
  bool inOrder = k.schedule.getKind() == ScheduleKind::Scatter;
  AxisSet ordered = inOrder ? k.nest.orderedAxes() : 0;
  return k.parallel(k.otherThan(ordered), {}, [&](const Point &point) {
    k.loops.loop(point, listOf(ordered), [&](const Point &at) {
      k.body.store(k.nest.stores, at, /*atomic=*/!inOrder);
    });
  });
}
