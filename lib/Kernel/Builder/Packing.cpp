//===- Packing.cpp - Giving a value a buffer of its own -------------------===//

#include "Builder/Packing.h"
#include "Builder/NestBuilder.h"

#include "Analysis/Windows.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Product.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Strides.h"

using namespace thunderc;
using namespace thunderc::kernel;

Placed kernel::allocateOver(NestOp nest, DType dtype, ArrayRef<int64_t> order) {
  Expr index = 0, length = 1;
  for (int64_t axis : order) {
    const Expr &extent = nest.getExtents()[axis];
    index = index * extent + Expr::axis(axis, extent);
    length *= extent;
  }
  return {allocate(nest, dtype, length), index};
}

Value kernel::inlineValue(NestBuilder &builder, Value value,
                          ArrayRef<Expr> positions) {
  SmallVector<Operation *> sources = sourcesOf(value);
  Value result;
  builder.inlineBody(cast<NestOp>(sources.front()->getParentOp()), positions,
                     [&](Operation *op, const mlir::IRMapping &values)
                         -> std::optional<Value> {
                       // A nest ends in a store, so this sees the value.
                       result = values.lookupOrNull(value);
                       if (!llvm::is_contained(sources, op))
                         return Value();
                       if (auto test = dyn_cast<NonNegativeOp>(op);
                           test && test.getPositions().empty())
                         return builder.nonNegative(
                             {test.getIndex().substituteAxes(positions)});
                       return std::nullopt;
                     });
  return result;
}

/// Stores a value, in a nest of `extents` before its own.
static NestOp computeInto(NestOp nest, Value value, ArrayRef<Expr> extents,
                          ArrayRef<Expr> positions, const Placed &to) {
  NestBuilder packer(nest, value.getLoc(), extents);
  packer.store(inlineValue(packer, value, positions), to.buffer, {to.index});
  NestOp copy = collapseAxes(packer.finish());
  // A weight that is stored narrow stays so.
  auto widens = [&](Operation *op) {
    return isa<prims::ConvertOp>(op) &&
           info(prims::dtypeOf(op->getOperand(0))).bytes <
               info(prims::dtypeOf(value)).bytes;
  };
  if (llvm::none_of(sourcesOf(value), widens))
    markIfConstant(copy);
  return copy;
}

Placed kernel::pack(NestOp nest, Value value, ArrayRef<int64_t> order) {
  Exprs extents, positions(nest.getExtents().size());
  for (int64_t axis : order) {
    positions[axis] = Expr::axis(extents.size(), nest.getExtents()[axis]);
    extents.push_back(nest.getExtents()[axis]);
  }
  Placed packed = allocateOver(nest, prims::dtypeOf(value), order);
  computeInto(nest, value, extents, positions,
              {packed.buffer, packed.index.substituteAxes(positions)});
  return packed;
}

/// A load of the copy, and the nest that makes it.
static std::pair<Value, NestOp> copyOf(NestOp nest, Value value,
                                       ArrayRef<Expr> extents,
                                       ArrayRef<Expr> positions,
                                       ArrayRef<Expr> place, Gaps gaps) {
  Exprs strides(extents.size());
  Expr length = 1;
  for (size_t dim = extents.size(); dim-- > 0;) {
    strides[dim] = length;
    length *= extents[dim];
    if (dim + gaps.run == extents.size())
      length = ceilDiv(length, gaps.multiple) * gaps.multiple;
  }
  Layout layout{extents, strides};
  Value buffer = allocate(nest, prims::dtypeOf(value), length + gaps.slack);
  NestOp copy = computeInto(nest, value, extents, positions,
                            {buffer, layout.offsetOf(axesOf(extents))});
  mlir::OpBuilder b(value.getDefiningOp());
  return {LoadOp::create(b, value.getLoc(), value.getType(), buffer,
                         layout.offsetOf(place), {}),
          copy};
}

NestOp kernel::replaceByCopy(NestOp nest, Value value, ArrayRef<Expr> extents,
                             ArrayRef<Expr> positions, ArrayRef<Expr> place) {
  auto [load, copy] = copyOf(nest, value, extents, positions, place, {});
  value.replaceAllUsesWith(load);
  return copy;
}

Value kernel::copyImage(NestOp nest, Value value, ArrayRef<SlidingAxes> windows,
                        ArrayRef<int64_t> order, Gaps gaps) {
  ArrayRef<Expr> sizes = nest.getExtents();
  Exprs extents, place, positions(sizes.size());
  for (int64_t axis : order) {
    if (llvm::any_of(windows,
                     [&](const SlidingAxes &each) { return each.tap == axis; }))
      continue;
    const SlidingAxes *window = llvm::find_if(
        windows, [&](const SlidingAxes &each) { return each.place == axis; });
    bool slides = window != windows.end();
    const Expr &extent =
        extents.emplace_back(slides ? window->span(sizes) : sizes[axis]);
    place.push_back(slides ? window->coordinate(sizes)
                           : Expr::axis(axis, extent));
    positions[axis] = Expr::axis(extents.size() - 1, extent);
    if (slides)
      window->moveTo(Expr(positions[axis]), positions);
  }
  return copyOf(nest, value, extents, positions, place, gaps).first;
}

void kernel::packImage(NestOp nest, Value value, ArrayRef<SlidingAxes> windows,
                       ArrayRef<int64_t> order, int64_t slack) {
  value.replaceAllUsesWith(
      copyImage(nest, value, windows, order, {.slack = slack}));
  eraseDeadOps(*nest.getBody());
}

SmallVector<int64_t> kernel::inStoreOrder(const Analysis &nest, AxisSet axes) {
  const Access &store = nest.accesses.back();
  SmallVector<int64_t> order = listOf(axes);
  llvm::sort(order, [&](int64_t a, int64_t b) {
    return std::pair(nest.strideOf(store, a), b) >
           std::pair(nest.strideOf(store, b), a);
  });
  return order;
}
