//===- Attention.cpp - The numbers of attention on a GPU ------------------===//

#include "Builder/NestBuilder.h"
#include "Gpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

static constexpr int64_t warps = 4;
/// Tasks that are too few split their keys, to make about this many.
static constexpr int64_t blocksPerMultiprocessor = 2;
/// Combining the pieces takes about as long as two steps do.
static constexpr int64_t minStepsToSplit = 4, maxPieces = 32;

static bool isOnTensorCores(AttentionOp op) {
  return isHalf(op.getResult().getType().getDtype());
}

/// A warp with 32 rows loads each key half as often. That takes more registers
/// than long heads, or a mask for each row, leave.
static int64_t chooseRows(AttentionOp op, int64_t wantedBlocks) {
  constexpr int64_t many = 32 * warps, longestHead = 128;
  const Expr &mask = op.getMap().getIndices()[AttentionOp::Mask];
  int64_t rows = op.sizeOf(AttentionOp::Row).hint();
  bool fills =
      op.countTasks(many).hint() >= wantedBlocks &&
      llvm::alignTo(rows, many) * 8 <= llvm::alignTo(rows, many / 2) * 9;
  return fills && isOnTensorCores(op) && !mask.usesAxis(AttentionOp::Row) &&
                 op.sizeOf(AttentionOp::Column).hint() <= longestHead
             ? many
             : many / 2;
}

static int64_t chooseKeys(AttentionOp op, int64_t rows) {
  // Without tensor cores the keys of a block are unrolled, so it takes fewer.
  constexpr int64_t onTensorCores = 64, unrolled = 32, minKeys = 16;
  int64_t keys = isOnTensorCores(op) ? onTensorCores : unrolled;
  while (op.sharedBytes(rows, keys) > maxSharedBytes ||
         (keys > minKeys &&
          provablyLessEqual(op.sizeOf(AttentionOp::Key), keys / 2)))
    keys /= 2;
  return keys;
}

static void splitKeys(AttentionOp op, int64_t wantedBlocks) {
  GpuAttentionAttr tiles = op.getGpuSchedule();
  Expr tasks = op.countTasks(tiles.getRows());
  Expr steps = ceilDiv(op.sizeOf(AttentionOp::Key), tiles.getKeys());
  Expr pieces = min(floorDiv(wantedBlocks, max(tasks, 1)), maxPieces);
  pieces =
      max(min(pieces, steps * min(floorDiv(steps, minStepsToSplit), 1)), 1);
  // Along a diagonal, most pieces would be empty.
  if (provablyLessEqual(pieces, 1) || op.getCausal())
    return;
  op.setPiecesAttr(prims::ExprsAttr::get(op.getContext(), {pieces}));
  // Only calls with few tasks split them.
  int64_t blocks = std::min((tasks * pieces).range().max, wantedBlocks);
  op.getScratchMutable().assign(
      allocate(op, DType::F32, op.rowsPerPiece() * op.piecePitch() * blocks));
  op.getArrivalsMutable().assign(allocateZeros(op, DType::I32, wantedBlocks));
}

void kernel::scheduleAttention(AttentionOp op, GpuAttr gpu) {
  int64_t wantedBlocks = blocksPerMultiprocessor * gpu.getMultiprocessors();
  int64_t rows = chooseRows(op, wantedBlocks);
  op.setScheduleAttr(GpuAttentionAttr::get(op.getContext(), rows,
                                           chooseKeys(op, rows), warps));
  splitKeys(op, wantedBlocks);
}
