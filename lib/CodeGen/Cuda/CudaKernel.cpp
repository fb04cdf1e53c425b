//===- CudaKernel.cpp - A kernel as blocks of teams of threads ------------===//

#include "Cuda/CudaKernel.h"
#include "Loops/Accumulator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

CudaKernel::CudaKernel(Builder &b, ElementEmitter &elements,
                       const Analysis &nest, Schedule schedule, Body body,
                       Loops loops, Device &device, Value block)
    : Kernel(b, elements, nest, schedule, std::move(body), std::move(loops)),
      schedule(cast<GpuSchedule>(schedule)), device(device), blockIndex(block) {
  // Idle threads and last steps take the counters somewhat past the positions.
  Expr positions =
      product(nest.isCut ? nest.extents.drop_front() : nest.extents);
  indexType = b.getIntegerType(fitsIn32Bits(positions * 2) ? 32 : 64);
  Effects effects(nest.body->getParentOp());
  mayRepeat = llvm::none_of(nest.stores, [&](StoreOp op) {
    return op.getCombiner() || effects.reads.contains(op.getBuffer());
  });
}

Expr CudaKernel::begin(Point &point, const Expr &blocks) {
  auto widen = [&](Value index) {
    return indexType.isInteger(32)
               ? index
               : arith::ExtUIOp::create(b, indexType, index);
  };
  thread =
      point.addCounter(widen(Device::threadIndex(b)), schedule.getThreads());
  return point.addCounter(widen(blockIndex), blocks);
}

void CudaKernel::storeIfLess(const Point &point, const Expr &a,
                             const Expr &limit, function_ref<void()> store) {
  mayRepeat ? store() : point.ifLess(a, limit, store);
}

/// These axes have one run each, so their loops leave no code.
Point CudaKernel::atStep(Point point, const Expr &step, Axes axes) {
  Expr steps = loops.countTasks(axes);
  Expr number = point.name(min(step, steps - 1), steps);
  loops.loop(loops.task(point, number, axes), axes,
             [&](const Point &inner) { point = inner; });
  return point;
}

void CudaKernel::loadAt(ArrayRef<Point> points) {
  for (const Point &point : points)
    for (const Access &access : nest.accesses)
      if (!access.isStore && nest.stageOf(access.op) == 0 &&
          IndexedOp(access.op).getPositions().empty() &&
          llvm::all_of(listOf(nest.axesOf(access.op)),
                       [&](int64_t axis) { return point.axes[axis].id != 0; }))
        body.valueAt(access.op->getResult(0), point);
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
  int64_t size = schedule.getTeam(), spacing = schedule.getTeamStride();
  int64_t teamsPerBlock = schedule.getThreads() / size;
  SmallVector<int64_t> order = coalesced(axes, schedule.getAxis());
  Expr teams = loops.countTasks(order);
  Point point(b, nest.rank(), indexType);

  if (isa<GpuPointwiseAttr>(schedule) && schedule.getUnroll() > 1) {
    int64_t perBlock = teamsPerBlock * schedule.getUnroll();
    Expr blocks = ceilDiv(teams, perBlock), block = begin(point, blocks);
    walkUnrolled(
        point, {block * perBlock + thread, teamsPerBlock, teams},
        schedule.getUnroll(), /*isInside=*/false,
        [&](const Point &at, const Expr &step) {
          return atStep(at, step, order);
        },
        {},
        [&](const Point &at, ValueRange) {
          visit(at);
          return Values();
        });
    return blocks;
  }

  Expr blocks = ceilDiv(teams, teamsPerBlock), block = begin(point, blocks);
  member = mod(floorDiv(thread, spacing), size);
  Expr team = block * teamsPerBlock +
              floorDiv(thread, spacing * size) * spacing + mod(thread, spacing);
  auto run = [&] {
    loops.loop(loops.task(point, min(team, teams - 1), order), order, visit);
  };
  if (size == 1) {
    point.ifLess(team, teams, run);
  } else {
    // Every thread has to reach the barriers and shuffles.
    idle = max(team - teams + 1, 0);
    run();
  }
  return blocks;
}

int64_t CudaKernel::countSlots(Axes row) const {
  return ceilDiv(loops.countTasks(row), schedule.getTeam()).range().max;
}

Stages::Keeping CudaKernel::keeping(Axes row) const {
  // Even a load is worth saving, in up to so many registers.
  constexpr int64_t registers = 64;
  return {.copies = schedule.getLanes() * countSlots(row),
          .bytes = registers * 4,
          .minCost = 1};
}

Values CudaKernel::walkUnrolled(const Point &point, const Share &share,
                                int64_t unroll, bool isInside, Bind bind,
                                ValueRange carried, Loops::Carry visit) {
  auto stepAt = [&](int64_t copy) { return share.first + copy * share.stride; };
  SmallVector<Point, 0> points;
  for (int64_t copy = 0; copy < unroll; ++copy)
    points.emplace_back(bind(point, stepAt(copy))).copy = copy;
  loadAt(points);

  Values values = carried;
  for (const Point &at : points) {
    Expr excess = isInside ? 0 : max(stepAt(at.copy) - share.steps + 1, 0);
    if (!mayRepeat) {
      values = at.ifLess(excess + idle, 1, values,
                         [&] { return visit(at, values); });
      continue;
    }
    Values updated = visit(at, values);
    if (!provablyLess(excess, 1) && !values.empty()) {
      Value counts =
          arith::CmpIOp::create(b, arith::CmpIPredicate::slt,
                                at.emit(stepAt(at.copy)), at.emit(share.steps));
      for (auto [value, old] : llvm::zip_equal(updated, values))
        value = arith::SelectOp::create(b, counts, value, old);
    }
    values = updated;
  }
  return values;
}

/// A loop that is unrolled `unroll` times, and then the remainder.
Values CudaKernel::walkShare(const Point &point, const Share &share,
                             int64_t unroll, Bind bind, ValueRange carried,
                             Loops::Carry visit) {
  Expr size = share.stride * unroll;
  int64_t most = share.steps.range().max;
  Expr groups = floorDiv(share.steps, size), rest = mod(share.steps, size);
  auto from = [&](const Expr &group) {
    return Share{share.first + group * size, share.stride, share.steps};
  };
  Values values = carried;
  // A loop even for one group, so that LLVM hoists loads above it.
  if (most >= size.range().min)
    values =
        forRange(b, point.emit(0), point.emit(groups), 1, values,
                 [&](Value counter, ValueRange before) {
                   Point at = point;
                   Expr group = at.addCounter(counter, groups);
                   return walkUnrolled(
                       at, from(walksBackwards ? groups - 1 - group : group),
                       unroll, /*isInside=*/true, bind, before, visit);
                 });
  if (rest == 0)
    return values;
  int64_t left = std::min(
      unroll,
      llvm::divideCeilSigned(std::min(rest.range().max, most),
                             std::max<int64_t>(share.stride.range().min, 1)));
  return point.ifLess(0, rest, values, [&] {
    return walkUnrolled(point, from(groups), left, /*isInside=*/false, bind,
                        values, visit);
  });
}

/// Takes the aligned vectors of a row that starts anywhere, then what is left
/// at its two ends.
Values CudaKernel::walkPeeled(const Point &point, int64_t axis, Share share,
                              ValueRange carried, Loops::Carry visit) {
  const Access &lead = *llvm::find_if(nest.accesses, [&](const Access &access) {
    return nest.strideOf(access, axis) == 1;
  });
  int64_t lanes = schedule.getLanes();
  Expr base = point.locate(lead.index());
  Expr head = ceilDiv(base, lanes) * lanes - base;
  // `head` is a difference, whose range Expr cannot see. `mod` gives the same
  // number with its range.
  Expr headCount = min(mod(-base, lanes), nest.extents[axis]);
  Expr vectors = floorDiv(nest.extents[axis] - headCount, lanes);
  Expr tail = headCount + vectors * lanes;

  Values values = carried;
  for (const Loops::Run &run :
       {Loops::Run{0, vectors, head, lanes, lanes},
        Loops::Run{0, headCount, 0, 1, 1},
        Loops::Run{0, mod(nest.extents[axis] - headCount, lanes), tail, 1,
                   1}}) {
    auto bind = [&](Point at, const Expr &step) {
      Expr number = at.name(min(step, run.steps - 1), run.steps);
      at.limits[axis] = {};
      loops.loop(at, axis,
                 {0, 1, run.start + number * run.width, run.width, run.lanes},
                 {}, [&](const Point &inner, ValueRange) {
                   at = inner;
                   return Values();
                 });
      return at;
    };
    share.steps = run.steps;
    values = walkShare(point, share, run.lanes > 1 ? schedule.getUnroll() : 1,
                       bind, values, visit);
  }
  return values;
}

Values CudaKernel::walk(const Point &point, Axes row, ValueRange carried,
                        Loops::Carry visit) {
  SmallVector<int64_t> order = coalesced(row, schedule.getAxis());
  Share share{member, schedule.getTeam(), loops.countTasks(order)};
  // The pieces of a cut reduction interleave their steps, as if they were one
  // large team.
  if (nest.isCut && !isa<GpuRowColumnAttr>(schedule)) {
    share.first += point.axes[0].start * share.stride;
    share.stride *= nest.extents[0];
  }
  auto bind = [&](const Point &at, const Expr &step) {
    return atStep(at, step, order);
  };
  // Unrolled, so that what is kept for each step can be in registers.
  if (schedule.getKeep())
    return point.ifLess(0, share.steps, carried, [&] {
      return walkUnrolled(point, share, countSlots(row), /*isInside=*/false,
                          bind, carried, visit);
    });
  Values values =
      schedule.getPeel()
          ? walkPeeled(point, order.back(), share, carried, visit)
          : walkShare(point, share, schedule.getUnroll(), bind, carried, visit);
  // The next stage starts with what is still in the cache.
  walksBackwards = !walksBackwards;
  return values;
}

Value CudaKernel::sharedSlot(const Point &point, int64_t bytes,
                             const Expr &slot) {
  Value base = device.shared(b, (slot.range().max + 1) * bytes);
  return advance(b, base, b.getI8Type(), point.emit(slot * bytes));
}

void CudaKernel::shareAmongWarps(
    const Point &point, Value value, DType dtype,
    function_ref<void(function_ref<Value(Expr)>)> use) {
  int64_t spacing = schedule.getTeamStride(),
          span = spacing * schedule.getTeam();
  Value stored = elements.toStorage(value, dtype);
  int64_t bytes = lanesOf(value) * info(dtype).bytes;
  unsigned alignment = std::min<int64_t>(bytes, 16);
  auto slotOfWarp = [&](const Expr &warp) {
    return sharedSlot(point, bytes, warp * spacing + mod(thread, spacing));
  };
  point.ifLess(mod(thread, warpSize), spacing, [&] {
    LLVM::StoreOp::create(b, stored, slotOfWarp(floorDiv(thread, warpSize)),
                          alignment);
  });
  Device::barrier(b);
  use([&](const Expr &warp) {
    Value slot = slotOfWarp(floorDiv(thread, span) * (span / warpSize) + warp);
    return elements.fromStorage(
        LLVM::LoadOp::create(b, stored.getType(), slot, alignment), dtype);
  });
  // The next exchange uses the same memory.
  Device::barrier(b);
}

/// Gives every member the team's sum, added in a fixed order: by shuffles
/// within a warp, then through shared memory.
Value CudaKernel::sumTeam(const Point &point, const Accumulator &accumulator,
                          Value sum) {
  int64_t spacing = schedule.getTeamStride(), team = schedule.getTeam();
  auto addNeighbours = [&](int64_t members) {
    for (int64_t distance = spacing; distance < members * spacing;
         distance *= 2) {
      Value partner = arith::XOrIOp::create(
          b, Device::threadIndex(b), integer(b, distance, b.getI32Type()));
      sum = accumulator.combine(sum, Device::shuffle(b, sum, partner));
    }
  };
  int64_t inWarp = std::min(team, warpSize / spacing), warps = team / inWarp;
  addNeighbours(inWarp);
  if (warps == 1)
    return sum;

  // Each member adds up a few warps' sums by itself. More are spread over the
  // warp.
  constexpr int64_t maxSerialWarps = 4;
  int64_t readers = warps > maxSerialWarps ? std::min(warps, inWarp) : 1;
  shareAmongWarps(point, sum, accumulator.dtype(), [&](auto valueOf) {
    sum = valueOf(mod(member, readers));
    for (int64_t warp = readers; warp < warps; warp += readers)
      sum = accumulator.combine(sum, valueOf(mod(member, readers) + warp));
  });
  addNeighbours(readers);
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
  if (!mayRepeat)
    Device::barrier(b);
  point.ifLess(member + idle, 1, [&] { body.store(stores, point); });
}

/// A scatter is the same, but a thread takes its ordered axes whole.
Expr codegen::emitPointwise(CudaKernel &k) {
  bool inOrder = isa<GpuScatterAttr>(k.schedule);
  AxisSet ordered = inOrder ? k.nest.orderedAxes() : 0;
  return k.parallel(k.otherThan(ordered), {}, [&](const Point &point) {
    k.loops.loop(point, listOf(ordered), [&](const Point &at) {
      k.body.store(k.nest.stores, at, /*atomic=*/!inOrder);
    });
  });
}
