//===- Tiles.cpp - Walking a contraction's blocks and terms ---------------===//

#include "Cpu/Contraction/Tiles.h"
#include "Loops/Indices.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace LLVM = mlir::LLVM;

Tiles::Tiles(CpuKernel &k)
    : k(k), product(*Product::of(k.nest, k.schedule.getAxis())),
      dtype(prims::dtypeOf(product.left)), lanes(k.schedule.getLanes()),
      vectors(k.schedule.getVectors()), panelsPerBlock(k.schedule.getBlock()),
      panels(ceilDiv(k.nest.extents[product.axis], lanes * vectors)),
      cut(product.terms.size() - 1), least(k.schedule.getPairs() != 0 ? 2 : 1) {
  auto extent = [&] { return k.nest.extents[product.terms[cut]]; };
  int64_t inner = 1;
  for (; cut > 0 && extent().isConstant() &&
         inner * extent().hint() <= k.schedule.getDepth();
       --cut)
    inner *= extent().hint();
  span = std::min(k.schedule.getDepth() / inner, extent().range().max);
  depth = span * inner;
  // With no terms, one empty slice gives the sums their zeros.
  slices = max(product.sizeOf(ArrayRef(product.terms).take_front(cut)) *
                   ceilDiv(extent(), span),
               1);

  if (k.schedule.getKeep() != 0)
    for (size_t sum = 0; sum < product.rights.size(); ++sum)
      staged.emplace_back(k.b, k.elements.storageType(dtype), lanes,
                          panelsPerBlock * vectors * depth / least);

  pointed = product.findLeftRuns(least == 2);
  if (!pointed || pointed->conditions.empty()) {
    if (least == 1)
      pointed.reset();
    return;
  }
  int64_t bytes =
      info(prims::dtypeOf(pointed->load)).bytes *
      (inner == 1 ? span : product.sizeOf(product.terms.back()).hint());
  Value size = integer(k.b, bytes, k.b.getI64Type());
  zeros = LLVM::AllocaOp::create(k.b, k.b.getType<LLVM::LLVMPointerType>(),
                                 k.b.getI8Type(), size, sizeof(double));
  LLVM::MemsetOp::create(k.b, zeros, integer(k.b, 0, k.b.getI8Type()), size,
                         /*isVolatile=*/false);
}

Expr Tiles::name(Point &point, const Expr &expr, const Expr &extent) {
  if (expr.isConstant())
    return expr;
  // Frozen, so that LLVM does not derive it again inside the innermost loop.
  return point.addCounter(
      LLVM::FreezeOp::create(k.b, emitCount(k.b, point, expr)), extent);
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
    Expr position = name(point, mod(number, extent), extent);
    number = floorDiv(number, extent);
    bind(point, axis, position);
  }
  // A lone axis keeps its expression, so that rows differ by constants.
  if (axes.size() > 1)
    number = name(point, number, k.nest.extents[axes.front()]);
  bind(point, axes.front(), number);
}

Values
Tiles::repeat(const Point &point, const Expr &begin, const Expr &end,
              const Expr &extent, ValueRange carried,
              function_ref<Values(Point, const Expr &, ValueRange)> body) {
  if (end == begin)
    return carried;
  if (end - begin == 1)
    return body(point, begin, carried);
  Value first = emitCount(k.b, point, begin);
  return k.loops.count(first, emitCount(k.b, point, end), 1, carried,
                       [&](Value counter, ValueRange values) {
                         Point inner = point;
                         Expr number = inner.addCounter(counter, extent);
                         return body(inner, number, values);
                       });
}

void Tiles::repeat(const Point &point, const Expr &begin, const Expr &end,
                   const Expr &extent,
                   function_ref<void(Point, const Expr &)> body) {
  repeat(point, begin, end, extent, {},
         [&](Point inner, const Expr &number, ValueRange) {
           body(std::move(inner), number);
           return Values();
         });
}

void Tiles::when(const Point &point, const Expr &margin,
                 function_ref<void()> body) {
  k.loops.ifLess(point, -1, margin, {}, [&] {
    body();
    return Values();
  });
}

Tiles::Block Tiles::enter(Point &point, const Expr &columns,
                          const Expr &slice) {
  const Expr &extent = k.nest.extents[product.terms[cut]];
  Expr pieces = max(ceilDiv(extent, span), 1);
  unflatten(point, ArrayRef(product.terms).take_front(cut),
            floorDiv(slice, pieces));
  Block block{.firstPanel = columns * panelsPerBlock, .slice = slice};
  block.panels = name(point, min(panels - block.firstPanel, panelsPerBlock),
                      panelsPerBlock + 1);
  block.begin = name(point, mod(slice, pieces), pieces) * span;
  block.count = name(point,
                     min(extent - block.begin, span) *
                         min(product.sizeOf(product.terms), 1),
                     span + 1);
  return block;
}

Point Tiles::withinColumns(const Point &point, const Block &block) {
  Point limited = point;
  Expr end = min((block.firstPanel + block.panels) * vectors,
                 k.loops.stepsOf(product.axis));
  if (!provablyLessEqual(panels, panelsPerBlock))
    limited.limits[product.axis] = {
        emitCount(k.b, point, block.firstPanel * vectors),
        emitCount(k.b, point, end)};
  return limited;
}

Values Tiles::forRuns(const Point &point, const Block &block,
                      ValueRange carried, VisitRun visit) {
  auto descend = [&](auto &self, const Point &at, size_t level, const Run &run,
                     ValueRange values) -> Values {
    if (level + 1 == product.terms.size())
      return visit(at, run, values);
    const Expr &next = k.nest.extents[product.terms[level + 1]];
    return repeat(at, 0, run.count, run.most, values,
                  [&](Point inner, const Expr &offset, ValueRange sums) {
                    bind(inner, product.terms[level], run.begin + offset);
                    return self(
                        self, inner, level + 1,
                        {0, next, (run.place + offset) * next, next.hint()},
                        sums);
                  });
  };
  return descend(descend, point, cut, {block.begin, block.count, 0, span},
                 carried);
}

Values Tiles::forTerms(const Point &point, const Run &run, int64_t size,
                       ValueRange carried, VisitTerms visit) {
  auto loop = [&](const Expr &from, const Expr &steps, int64_t terms,
                  ValueRange values) {
    return repeat(point, 0, steps, std::max<int64_t>(run.most / terms, 1),
                  values,
                  [&](const Point &at, const Expr &step, ValueRange sums) {
                    return visit(at, from + step * terms, terms, sums);
                  });
  };
  Expr whole = floorDiv(run.count, size);
  Values values = loop(0, whole, size, carried);
  if (size == least ||
      (run.most % size == 0 &&
       provablyDivides(size, k.nest.extents[product.terms.back()])))
    return values;
  return loop(whole * size, floorDiv(mod(run.count, size), least), least,
              values);
}
