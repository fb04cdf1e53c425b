//===- Packing.cpp - Giving a value a buffer of its own -------------------===//

#include "Transforms/Packing.h"
#include "NestBuilder.h"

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

Placed kernel::pack(NestOp nest, Value value, ArrayRef<int64_t> order) {
  Exprs extents, positions(nest.getExtents().size());
  for (int64_t axis : order) {
    positions[axis] = Expr::axis(extents.size(), nest.getExtents()[axis]);
    extents.push_back(nest.getExtents()[axis]);
  }
  Placed packed = allocateOver(nest, prims::dtypeOf(value), order);
  NestBuilder packer(nest, value.getLoc(), extents);
  packer.inlineBody(nest, positions,
                    [&](Operation *op,
                        const mlir::IRMapping &values) -> std::optional<Value> {
                      if (!isa<StoreOp>(op))
                        return std::nullopt;
                      packer.store(values.lookup(value), packed.buffer,
                                   {packed.index.substituteAxes(positions)});
                      return Value();
                    });
  collapseAxes(packer.finish());
  return packed;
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
