//===- Attention.cpp - The attention step ---------------------------------===//

#include "thunderc/Kernel/Attention.h"

using namespace thunderc;
using namespace thunderc::kernel;

#define GET_OP_CLASSES
#include "thunderc/Kernel/Attention.cpp.inc"

/// The lanes of the widest vector.
static constexpr int64_t mostLanes = 16;

Expr AttentionOp::countTasks(int64_t rows) {
  return product(getMap().getSizes().drop_front(FirstBatch)) *
         ceilDiv(sizeOf(Row), rows);
}

Expr AttentionOp::work(bool hasFew) {
  return countTasks(1) * sizeOf(Key) * (sizeOf(Depth) + sizeOf(Column)) *
         (hasFew ? 4 : 1);
}

Expr AttentionOp::paddedSizeOf(Axis axis) {
  return ceilDiv(sizeOf(axis), mostLanes) * mostLanes;
}

Expr AttentionOp::scratchPerTask(bool hasFew) {
  // A tile widens its block of keys and values first.
  bool widens = isHalf(getKeys().getType().getDtype());
  uint64_t rows = hasFew ? getGroup() : getLanes() + (widens ? getBlock() : 0);
  return (paddedSizeOf(Depth) + paddedSizeOf(Column)) *
         static_cast<int64_t>(rows);
}

mlir::LogicalResult AttentionOp::verify() {
  DType dtype = getResult().getType().getDtype();
  if (getMap().getSizes().size() < FirstBatch ||
      getMap().getIndices().size() != Position + 1)
    return emitOpError("needs four axes or more, and six indices");
  if (!is(dtype, Floats) ||
      llvm::any_of(getOperands().take_front(Result), [&](Value buffer) {
        return bufferType(buffer).getDtype() != dtype;
      }))
    return emitOpError("needs floats of one dtype");
  auto within = [](uint64_t value, uint64_t most) {
    return value >= 1 && value <= most;
  };
  if (!within(getGroup(), 8) || !within(getLanes(), 128) ||
      !within(getTile(), 16) || !within(getBlock(), 256) ||
      getBlock() % mostLanes != 0)
    return emitOpError("has a schedule that does not fit it");
  return mlir::success();
}
