//===- Modifier.cpp - What attention does to its scores -------------------===//

#include "Loops/Modifier.h"

using namespace thunderc;
using namespace thunderc::codegen;
using kernel::AttentionOp;

Modifier::Modifier(ElementEmitter &elements, AttentionOp op,
                   const llvm::DenseMap<Value, Value> &pointers,
                   const Scope &scope, ArrayRef<Expr> batch)
    : b(elements.builder), op(op),
      analysis(&op.getModifier().front(), op.getMap().getSizes()),
      body(elements, analysis, pointers, /*alignment=*/1),
      point(b, analysis.rank(), scope.indexType) {
  point.counters = scope.counters;
  for (auto [binding, position] : llvm::zip_equal(
           llvm::drop_begin(point.axes, AttentionOp::FirstBatch), batch))
    binding = {.id = 1, .start = position, .block = b.getBlock()};
}

void Modifier::moveTo(AttentionOp::Axis axis, const Expr &start,
                      const Expr &count, int64_t lanes) {
  width = std::max(width, lanes);
  point.axes[axis] = {.id =
                          ids.try_emplace(start, ids.size() + 1).first->second,
                      .start = start,
                      .count = count,
                      .lanes = lanes,
                      .block = b.getBlock()};
}

Value Modifier::valueOf(Value value) {
  return broadcast(b, body.valueAt(value, point), width);
}

Value Modifier::modify(Value score) {
  for (kernel::ScoreOp stand : op.getModifier().getOps<kernel::ScoreOp>())
    body.define(stand, point, score);
  return valueOf(op.getModified());
}
