//===- PartialWrites.cpp - A write to a part, as a scatter ----------------===//

#include "Transforms/PartialWrites.h"

#include "thunderc/Prims/Source.h"

using namespace thunderc;
using namespace thunderc::prims;

Value prims::withPart(Builder &b, Value whole, Layout layout, Value part,
                      ArrayRef<Expr> index) {
  auto put = [&](Value into, Value values, ArrayRef<Expr> where) {
    return b.scatter(into, values,
                     llvm::map_to_vector(where, [&](const Expr &position) {
                       return b.iota(sizesOf(values), position);
                     }));
  };
  if (!layout.mayOverlap())
    return put(whole, part, index);
  // Every element that shares a written place changes, so go through memory.
  Expr offset = layout.offsetOf(axesOf(layout.sizes));
  Value memory = put(b.full(layout.span(), dtypeOf(whole), 0.0), whole, offset);
  memory = put(memory, part, layout.offsetOf(index));
  return b.reindex(memory, layout.sizes, offset);
}

Value prims::scatterThrough(Builder &b, ScatterOp scatter, Value whole,
                            ArrayRef<Expr> index) {
  ArrayRef<Expr> sizes = sizesOf(scatter),
                 shape = sizesOf(scatter.getUpdates());
  Exprs axes = axesOf(sizes), zeros(sizes.size());
  SmallVector<Value> indices;
  for (auto [position, extent] : llvm::zip_equal(index, sizesOf(whole))) {
    Expr start = position.substituteAxes(zeros);
    size_t axis = llvm::find(axes, position - start) - axes.begin();
    if (position == start) {
      indices.push_back(b.iota(shape, start));
      continue;
    }
    if (axis == axes.size())
      return nullptr;
    Value own = scatter.getIndices()[axis];
    if (start != 0 || extent != sizes[axis]) {
      // An index out of range must still stay within the part.
      own = b.elementwise(Function::Maximum,
                          {b.convert(own, DType::I64), b.iota(shape, 0)});
      own = b.elementwise(Function::Minimum,
                          {own, b.iota(shape, sizes[axis] - 1)});
      own = b.elementwise(Function::Add, {own, b.iota(shape, start)});
    }
    indices.push_back(own);
  }
  return b.scatter(whole, scatter.getUpdates(), indices, scatter.getCombiner());
}

ScatterOp prims::scatterBetween(Value old, Value tensor) {
  while (isa_and_present<LayoutOp, CloneOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  auto scatter = tensor.getDefiningOp<ScatterOp>();
  if (!scatter)
    return nullptr;
  Exprs axes = axesOf(sizesOf(old));
  Source own = Source::of(scatter.getBase(), axes),
         wanted = Source::of(old, axes);
  return own.tensor == wanted.tensor && own.index == wanted.index ? scatter
                                                                  : nullptr;
}
