//===- Loops.cpp - Loops over a nest's axes -------------------------------===//

#include "Loops/Loops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <set>

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace arith = mlir::arith;

/// Splitting a loop copies its body. The copies may have this many ops in all.
static constexpr size_t splitBudget = 600;
/// A loop is split only into parts of at least this many lanes, and only in a
/// nest of at least this many elements. Below that, masks are faster.
static constexpr int64_t minVectorPart = 8, minSplitElements = 512;

/// The position at which the index of a `non_negative` changes its sign, if
/// that depends on this axis alone.
static std::optional<Expr> signChangeOf(const Analysis &nest, int64_t axis,
                                        const Expr &margin) {
  Expr slope = margin.strideOf(axis).value_or(0);
  Expr rest = margin - slope * Expr::axis(axis, nest.extents[axis]);
  if (slope == 0 || !slope.isConstant() || !rest.isConstant())
    return std::nullopt;
  Expr position = provablyLess(0, slope) ? ceilDiv(-rest, slope)
                                         : floorDiv(rest, -slope) + 1;
  return provablyIndexes(position, nest.extents[axis]) ? std::optional(position)
                                                       : std::nullopt;
}

/// The positions at which conditions on this axis alone change, ends included.
static std::set<Expr> boundariesOf(const Analysis &nest, int64_t axis) {
  std::set<Expr> boundaries{0, nest.extents[axis]};
  for (auto test : nest.body->getOps<NonNegativeOp>())
    if (std::optional<Expr> position =
            signChangeOf(nest, axis, test.getIndex()))
      boundaries.insert(*position);
  return boundaries;
}

/// Splits an axis into two borders and a middle of whole vectors, such that the
/// middle needs no padding, reflection or clamp. Returns the boundaries, ends
/// included.
static SmallVector<Expr> plainMiddleOf(const Analysis &nest, int64_t axis,
                                       int64_t lanes) {
  const Expr &extent = nest.extents[axis];
  auto isPlain = [&](const Expr &position) {
    Exprs positions = axesOf(nest.extents);
    positions[axis] = position;
    return llvm::all_of(nest.body->getOps<IndexedOp>(), [&](IndexedOp op) {
      Expr index = op.getIndex().substituteAxes(positions);
      if (!isa<NonNegativeOp>(op))
        return index.strideOf(axis).has_value();
      return index.axes() != only(axis) || provablyLessEqual(0, index) ||
             provablyLess(index, 0);
    });
  };
  if (!extent.isConstant() || isPlain(Expr::axis(axis, extent)))
    return {0, extent};
  for (int64_t border = lanes; 4 * border <= extent.hint(); border *= 2) {
    int64_t middle = (extent.hint() - 2 * border) / lanes * lanes;
    if (isPlain(Expr::axis(axis, middle) + border))
      return {0, border, border + middle, extent};
  }
  return {0, extent};
}

Loops::Loops(Builder &b, const Analysis &nest, Schedule schedule, bool maySplit)
    : b(b), nest(nest), runs(nest.rank()), cut(nest.op().getCut()) {
  size_t copies = !maySplit || nest.count(nest.allAxes()) < minSplitElements
                      ? 1
                      : splitBudget / nest.body->getOperations().size();
  for (int64_t axis : llvm::reverse(llvm::seq(nest.rank()))) {
    bool isVector = axis == schedule.getAxis();
    int64_t width = isVector                         ? schedule.getLanes()
                    : axis == schedule.getTileAxis() ? schedule.getTileRows()
                                                     : 1;
    SmallVector<Expr> ends = llvm::to_vector(boundariesOf(nest, axis));
    auto isShort = [&](const Expr &start, const Expr &end) {
      return isVector && (end - start).hint() < minVectorPart;
    };
    if (ends.size() - 1 > copies ||
        std::ranges::adjacent_find(ends, isShort) != ends.end())
      ends = {0, nest.extents[axis]};
    if (isVector && ends.size() == 2 && copies >= 3)
      ends = plainMiddleOf(nest, axis, width);
    copies /= ends.size() - 1;

    Expr step = 0;
    auto add = [&](const Expr &steps, const Expr &start,
                   const Expr &positions) {
      if (steps == 0)
        return;
      auto most = static_cast<uint64_t>(std::min(positions.range().max, width));
      int64_t lanes = isVector ? static_cast<int64_t>(llvm::bit_ceil(most)) : 1;
      runs[axis].push_back({step, steps, start, positions, lanes});
      step += steps;
    };
    for (auto [start, end] : llvm::zip(ends, llvm::drop_begin(ends))) {
      Expr rest = mod(end - start, width);
      add(floorDiv(end - start, width), start, width);
      add(min(rest, 1), end - rest, rest);
    }
  }
}

Expr Loops::stepsOf(int64_t axis) const {
  return runs[axis].back().firstStep + runs[axis].back().steps;
}

int64_t Loops::countSteps(ArrayRef<int64_t> axes) const {
  Expr steps = 1;
  for (int64_t axis : axes)
    steps *= ceilDiv(stepsOf(axis), cut == axis ? nest.extents[0] : 1);
  return steps.asConstant().value_or(
      std::clamp<int64_t>(steps.range().max, 1, int64_t{1} << 40));
}

Expr Loops::slotOf(const Point &point, ArrayRef<int64_t> axes) const {
  Expr slot = 0;
  for (int64_t axis : axes)
    slot = slot * stepsOf(axis) + point.axes[axis].step;
  return slot;
}

void Loops::limitToPiece(Point &point) {
  auto axis = static_cast<int64_t>(*cut);
  Expr size = ceilDiv(stepsOf(axis), nest.extents[0]);
  Expr begin = point.axes[0].start * size;
  point.limits[axis] = {point.emit(begin),
                        point.emit(min(begin + size, stepsOf(axis)))};
}

Values Loops::loop(const Point &point, int64_t axis, const Run &run,
                   ValueRange carried, Carry body) {
  auto iterate = [&](Value counter, ValueRange values) {
    Point inner = point;
    Expr k = inner.addCounter(counter, run.steps);
    inner.axes[axis] = {++lastBinding, run.start + k * run.width,
                        run.width,     run.firstStep + k,
                        run.lanes,     b.getBlock()};
    if (axis == 0 && cut)
      limitToPiece(inner);
    return body(inner, values);
  };
  auto number = [&](const Expr &expr) { return point.emit(expr); };

  Limits limits = point.limits[axis];
  if (!limits.begin)
    return run.steps == 1
               ? iterate(nullptr, carried)
               : forRange(b, number(0), number(run.steps), 1, carried, iterate);
  if (runs[axis].size() == 1)
    return limits.isOneStep ? iterate(limits.begin, carried)
                            : forRange(b, limits.begin, limits.end,
                                       limits.stride, carried, iterate);
  auto withinRun = [&](Value step) {
    return b.createOrFold<arith::SubIOp>(step, number(run.firstStep));
  };
  Value begin =
      b.createOrFold<arith::MaxSIOp>(withinRun(limits.begin), number(0));
  Value end =
      arith::MinSIOp::create(b, withinRun(limits.end), number(run.steps));
  return forRange(b, begin, end, limits.stride, carried, iterate);
}

Values Loops::loop(const Point &point, ArrayRef<int64_t> axes,
                   ValueRange carried, Carry body) {
  if (axes.empty())
    return body(point, carried);
  Values values = carried;
  for (const Run &run : runs[axes.front()])
    values = loop(point, axes.front(), run, values,
                  [&](const Point &inner, ValueRange innerValues) {
                    return loop(inner, axes.drop_front(), innerValues, body);
                  });
  return values;
}

void Loops::loop(const Point &point, ArrayRef<int64_t> axes, Visit body) {
  loop(point, axes, {}, [&](const Point &inner, ValueRange) {
    body(inner);
    return Values();
  });
}

SmallVector<int64_t> Loops::blockSizes(ArrayRef<int64_t> axes,
                                       int64_t steps) const {
  SmallVector<int64_t> sizes(axes.size());
  for (auto [axis, size] : llvm::reverse(llvm::zip_equal(axes, sizes))) {
    int64_t all = stepsOf(axis).hint();
    if (!stepsOf(axis).isConstant()) {
      size = std::clamp<int64_t>(steps, 1, INT32_MAX);
      steps /= all;
      continue;
    }
    // Equal blocks, so that the last is not much shorter than the others.
    size = llvm::divideCeilSigned(
        all, llvm::divideCeilSigned(all, std::max<int64_t>(steps, 1)));
    steps = size == all ? steps / all : 1;
  }
  return sizes;
}

Values Loops::blocks(
    const Point &point, ArrayRef<int64_t> axes, int64_t size,
    ValueRange carried,
    function_ref<Values(const Point &, ArrayRef<int64_t>, ValueRange)> body) {
  size_t split = axes.size() - 1;
  // A proof may know a tighter bound than the range does.
  for (; split > 0 && provablyLessEqual(stepsOf(axes[split]), size); --split)
    size /= std::clamp<int64_t>(stepsOf(axes[split]).range().max, 1, size);
  int64_t axis = axes[split];
  return loop(point, axes.take_front(split), carried,
              [&](const Point &outer, ValueRange outerValues) {
                Limits limits = outer.limits[axis];
                if (!limits.begin)
                  limits = {outer.emit(0), outer.emit(stepsOf(axis))};
                return forRange(
                    b, limits.begin, limits.end, size, outerValues,
                    [&](Value begin, ValueRange values) {
                      Point block = outer;
                      Value end =
                          arith::AddIOp::create(b, begin, outer.emit(size));
                      block.limits[axis] = {
                          begin, arith::MinSIOp::create(b, end, limits.end)};
                      return body(block, axes.drop_front(split), values);
                    });
              });
}

Expr Loops::countTasks(ArrayRef<int64_t> axes, ArrayRef<int64_t> sizes) const {
  Expr total = 1;
  for (auto [k, axis] : llvm::enumerate(axes))
    total *= ceilDiv(stepsOf(axis), sizes.empty() ? 1 : sizes[k]);
  return total;
}

Point Loops::task(Point point, const Expr &number, ArrayRef<int64_t> axes,
                  ArrayRef<int64_t> sizes) {
  Expr rest = number;
  for (size_t k = axes.size(); k-- > 0;) {
    int64_t size = sizes.empty() ? 1 : sizes[k];
    Expr steps = stepsOf(axes[k]), blocks = ceilDiv(steps, size);
    Expr begin = (k == 0 ? rest : mod(rest, blocks)) * size;
    rest = floorDiv(rest, blocks);
    point.limits[axes[k]] =
        blocks == 1 ? Limits()
                    : Limits{point.emit(begin),
                             point.emit(min(begin + size, steps)), size == 1};
  }
  return point;
}

Point Loops::pick(const Point &point, int64_t axis, const Expr &offset) {
  Point picked = point;
  Binding &binding = picked.axes[axis];
  binding = {++lastBinding, binding.start + offset, 1, binding.step, 1,
             b.getBlock()};
  return picked;
}

void Loops::each(Point point, int64_t axis, Visit body) {
  Expr positions = point.axes[axis].count;
  point.repeat(0, positions, positions,
               [&](const Expr &offset) { body(pick(point, axis, offset)); });
}

Point Loops::vectorize(const Point &point, int64_t axis, int64_t lanes) {
  Point vector = point;
  vector.axes[axis].id = ++lastBinding;
  vector.axes[axis].lanes = lanes;
  return vector;
}
