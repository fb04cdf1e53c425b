//===- Pieces.cpp - A long axis, as pieces for the threads ----------------===//

#include "Cpu/Transforms/Pieces.h"
#include "Builder/Packing.h"

using namespace thunderc;
using namespace thunderc::kernel;

Pieces::Pieces(const Analysis &nest, int64_t axis, int64_t wanted)
    : nest(nest), axis(axis), extent(nest.extents[axis].hint()),
      length(llvm::divideCeilSigned(extent, wanted)) {
  // A short piece costs a kernel of its own.
  for (int64_t count = wanted; count > 1 && 2 * count > wanted; --count)
    if (extent % count == 0) {
      length = extent / count;
      break;
    }
}

Exprs Pieces::keptExtents() const {
  Exprs extents(nest.extents);
  for (int64_t reduced : listOf(nest.reducedAxes()))
    extents[reduced] = 1;
  return extents;
}

Value Pieces::allocateResults(DType dtype) const {
  return allocate(nest.op(), dtype, product(keptExtents()) * count());
}

Expr Pieces::placeOf(const Expr &piece, ArrayRef<Expr> positions) const {
  Expr place = piece;
  for (int64_t kept : inStoreOrder(nest, nest.allAxes() & ~nest.reducedAxes()))
    place = place * nest.extents[kept] + positions[kept];
  return place;
}

void Pieces::forEachPart(function_ref<void(const Part &)> build) const {
  auto add = [&](int64_t first, int64_t pieces, int64_t size) {
    Exprs extents{pieces};
    llvm::append_range(extents, nest.extents);
    extents[axis + 1] = size;
    NestBuilder builder(nest.op(), nest.op().getLoc(), extents);
    Expr piece = builder.axes.front() + first;
    Exprs positions(llvm::drop_begin(builder.axes));
    positions[axis] += piece * length;
    build({builder, piece, positions});
    collapseAxes(builder.finish());
  };
  add(0, extent / length, length);
  if (extent % length != 0)
    add(extent / length, 1, extent % length);
}

Value Pieces::reduce(const Part &part, ReduceOp old,
                     const mlir::IRMapping &values, bool running) {
  AxisSet axes = 0;
  for (int64_t each : old.getAxes())
    axes |= part.builder.axes[each + 1].axes();
  return part.builder.reduce(old.getCombiner(), values.lookup(old.getValue()),
                             values.lookupOrNull(Value(old.getFactor())), axes,
                             running);
}

llvm::DenseMap<Operation *, Value> Pieces::reduceEach() const {
  llvm::DenseMap<Operation *, Value> results;
  for (ReduceOp old : nest.reductions)
    results[old] = allocateResults(prims::dtypeOf(old));
  forEachPart([&](const Part &part) {
    part.builder.inlineBody(
        nest.op(), part.positions,
        [&](Operation *op, const auto &values) -> std::optional<Value> {
          if (isa<StoreOp>(op))
            return Value();
          auto old = dyn_cast<ReduceOp>(op);
          if (!old)
            return std::nullopt;
          Value result = reduce(part, old, values, /*running=*/false);
          part.builder.store(result, results[op],
                             {placeOf(part.piece, part.positions)});
          return result;
        });
  });
  return results;
}
