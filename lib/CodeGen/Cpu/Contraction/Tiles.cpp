//===- Tiles.cpp - Walking a contraction's blocks and terms ---------------===//

#include "Cpu/Contraction/Tiles.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace LLVM = mlir::LLVM;

Tiles::Tiles(CpuKernel &k)
    : k(k), schedule(cast<CpuContractionAttr>(k.schedule)),
      product(*Product::of(k.nest, schedule.getAxis())),
      dtype(product.sumType()), lanes(schedule.getLanes()),
      vectors(schedule.getTile().getVectors()),
      panelsPerBlock(schedule.getPanels()),
      panels(ceilDiv(k.nest.extents[product.axis], lanes * vectors)),
      dot(*product.findDot(schedule.getTile().getDot())) {
  Product::Slices sliced = product.slice(schedule.getDepth());
  std::tie(cut, span, depth, slices) =
      std::tie(sliced.cut, sliced.span, sliced.depth, sliced.count);

  if (schedule.getStage())
    for (Value right : product.rights)
      staged.emplace_back(k.elements, prims::dtypeOf(right), lanes,
                          panelsPerBlock * vectors * depth / dot.termsPerLane);

  indirect = product.findLeftRuns(dot.isPacked());
  if (!indirect || indirect->conditions.empty()) {
    if (!dot.isPacked())
      indirect.reset();
    return;
  }
  int64_t bytes =
      info(prims::dtypeOf(indirect->load)).bytes *
      (span == depth ? span : product.sizeOf(product.terms.back()).hint());
  zeros = allocate(k.b, k.b.getI8Type(), bytes);
  LLVM::MemsetOp::create(k.b, zeros, integer(k.b, 0, k.b.getI8Type()),
                         integer(k.b, bytes, k.b.getI64Type()),
                         /*isVolatile=*/false);
}

void Tiles::bind(Point &point, int64_t axis, const Expr &start, int64_t width) {
  point.axes[axis] = {};
  point = k.loops.pick(point, axis, start);
  point.axes[axis].count = point.axes[axis].lanes = width;
}

void Tiles::unflatten(Point &point, ArrayRef<int64_t> axes, Expr number) {
  if (axes.empty())
    return;
  for (int64_t axis : llvm::reverse(axes.drop_front())) {
    const Expr &extent = k.nest.extents[axis];
    Expr position = point.freeze(mod(number, extent), extent);
    number = floorDiv(number, extent);
    bind(point, axis, position);
  }
  // A lone axis keeps its expression, so that rows differ by constants.
  if (axes.size() > 1)
    number = point.freeze(number, k.nest.extents[axes.front()]);
  bind(point, axes.front(), number);
}

void Tiles::increment(Point &point, ArrayRef<int64_t> axes, Expr step) {
  for (int64_t axis : llvm::reverse(axes)) {
    const Expr &extent = k.nest.extents[axis];
    Expr next = point.axes[axis].start + step;
    step =
        axis == axes.front() ? 0 : point.freeze(max(next + 1 - extent, 0), 2);
    bind(point, axis, point.freeze(next * (1 - step), extent));
  }
}

Tiles::Block Tiles::enter(Point &point, const Expr &columns,
                          const Expr &slice) {
  const Expr &extent = k.nest.extents[product.terms[cut]];
  Expr pieces = max(ceilDiv(extent, span), 1);
  unflatten(point, ArrayRef(product.terms).take_front(cut),
            floorDiv(slice, pieces));
  Block block{.firstPanel = columns * panelsPerBlock, .slice = slice};
  block.panels = point.freeze(min(panels - block.firstPanel, panelsPerBlock),
                              panelsPerBlock + 1);
  block.begin = point.freeze(mod(slice, pieces), pieces) * span;
  block.count = point.freeze(min(extent - block.begin, span) *
                                 min(product.sizeOf(product.terms), 1),
                             span + 1);
  return block;
}

Point Tiles::withinColumns(const Point &point, const Block &block) {
  Point limited = point;
  Expr end = min((block.firstPanel + block.panels) * vectors,
                 k.loops.stepsOf(product.axis));
  if (!provablyLessEqual(panels, panelsPerBlock))
    limited.limits[product.axis] = {point.emit(block.firstPanel * vectors),
                                    point.emit(end)};
  return limited;
}

Values Tiles::forRuns(const Point &point, const Block &block,
                      ValueRange carried, VisitRun visit,
                      VisitGroup visitGroup) {
  int64_t multiple = span & -span;
  while (multiple > 1 &&
         !provablyDivides(multiple, k.nest.extents[product.terms.back()]))
    multiple /= 2;
  constexpr int64_t maxUnrolledGroup = 8;
  Expr groupSize = product.sizeOf(product.withinGroup());
  auto descend = [&](auto &self, Point at, size_t level, const Run &run,
                     ValueRange values) -> Values {
    if (level + 1 == product.terms.size())
      return visit(at, run, values);
    const Expr &next = k.nest.extents[product.terms[level + 1]];
    auto step = [&](const Expr &offset, ValueRange sums) -> Values {
      bind(at, product.terms[level], run.begin + offset);
      Run inner{0, {next}, (run.place + offset) * next};
      auto visitRuns = [&](ValueRange start) {
        return self(self, at, level + 1, inner, start);
      };
      if (!visitGroup || level + 1 != product.groupTerms)
        return visitRuns(sums);
      visitGroup(at, (run.place + offset) * groupSize, visitRuns);
      return {};
    };
    if (!visitGroup || level < product.groupTerms ||
        !provablyLessEqual(groupSize, maxUnrolledGroup))
      return at.repeat(run.terms.count, values, step);
    Values sums = values;
    for (int64_t offset : llvm::seq(run.terms.count.hint()))
      sums = step(offset, sums);
    return sums;
  };
  return descend(
      descend, point, cut,
      {block.begin, {block.count, std::max<int64_t>(multiple, 1)}, 0}, carried);
}
