//===- Attention.cpp - The attention step ---------------------------------===//

#include "thunderc/Kernel/Attention.h"
#include "thunderc/Kernel/TensorProduct.h"
#include "thunderc/Prims/Attention.h"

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

int64_t AttentionOp::sharedPitch() {
  return max(paddedSizeOf(Depth), paddedSizeOf(Column)).hint() *
             info(getResult().getType().getDtype()).bytes +
         chunkBytes;
}

int64_t AttentionOp::sharedBytes(int64_t rows, int64_t keys) {
  return (rows + 4 * keys) * sharedPitch();
}

Expr AttentionOp::rowsPerPiece() {
  return std::min(sizeOf(Row).range().max, getTilesAttr().getRows());
}

static mlir::LogicalResult verifyTiles(AttentionOp op) {
  AttentionTilesAttr tiles = op.getTilesAttr();
  auto fits = [&](AttentionOp::Axis axis) {
    return prims::fitsGpuKernel(op.getResult().getType().getDtype(),
                                op.sizeOf(axis));
  };
  if (!fits(AttentionOp::Depth) || !fits(AttentionOp::Column))
    return op.emitOpError("has heads that a GPU's kernel does not take");
  auto isMultiple = [](int64_t value, int64_t unit, int64_t most) {
    return value >= unit && value <= most && value % unit == 0;
  };
  if (!isMultiple(tiles.getWarps(), 1, 32) ||
      !isMultiple(tiles.getRows(), 16 * tiles.getWarps(), 512) ||
      !isMultiple(tiles.getKeys(), 16, 256) ||
      op.sharedBytes(tiles.getRows(), tiles.getKeys()) > mostSharedBytes)
    return op.emitOpError("needs keys, and rows for each warp, by sixteens, "
                          "within ")
           << mostSharedBytes << " bytes of shared memory";
  if (op.getPieces() &&
      (op.getPieces()->size() != 1 || !op.getScratch() || !op.getArrivals()))
    return op.emitOpError("needs scratch and arrivals for its pieces");
  return mlir::success();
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
  if (getTiles())
    return verifyTiles(*this);
  auto within = [](uint64_t value, uint64_t most) {
    return value >= 1 && value <= most;
  };
  if (!within(getGroup(), 8) || !within(getLanes(), 128) ||
      !within(getTile(), 16) || !within(getBlock(), 256) ||
      getBlock() % mostLanes != 0)
    return emitOpError("has a schedule that does not fit it");
  return mlir::success();
}
