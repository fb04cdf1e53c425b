//===- Attention.cpp - The numbers of an attention step -------------------===//

#include "Builder/NestBuilder.h"
#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// A multiple of every vector and every tile, whose scores fit in L1.
static constexpr int64_t keysPerBlock = 96;
/// Of the stack that a call may use.
static constexpr int64_t maxStackBytes = 192 << 10;
/// Vector multiply-adds that take as long as waking the threads twice.
static constexpr int64_t minSharedWork = 12000;

/// The rows of a tile: as many as the registers hold beside one vector of each
/// column and a broadcast. More than eight need too many addresses.
static int64_t tileRows(int64_t vectors, CpuAttr cpu) {
  int64_t spare = cpu.hasFma() ? 1 : 2;
  int64_t rows = (cpu.getVectorRegisters() - vectors - spare) / vectors;
  return std::min<int64_t>(rows - rows % 2, 8);
}

/// How many registers of rows a task takes. Wider tiles load less for each
/// multiply-add, but waste more at the last row and along a diagonal.
static int64_t chooseVectors(AttentionOp op, int64_t lanes, CpuAttr cpu) {
  const Expr &rows = op.sizeOf(AttentionOp::Row);
  // A length that is not known may well be short.
  if (!rows.isConstant())
    return 2;
  const Expr &mask = op.getMap().getIndices()[AttentionOp::Mask];
  bool hasDiagonal = op.getCausal() || mask.usesAxis(AttentionOp::Row);
  int64_t keys = op.sizeOf(AttentionOp::Key).hint();
  int64_t depth = op.sizeOf(AttentionOp::Depth).hint();
  auto cost = [&](int64_t vectors) {
    int64_t width = vectors * lanes;
    double loads = 1.0 / static_cast<double>(vectors) +
                   1.0 / static_cast<double>(tileRows(vectors, cpu));
    // The queries are read again for each tile.
    bool leavesL1 =
        depth * vectors * cpu.getVectorBytes() > cpu.getL1Bytes() / 2;
    return static_cast<double>(llvm::alignTo(rows.hint(), width)) *
           static_cast<double>(keys + (hasDiagonal ? width : 0)) *
           (1 + loads / 3) * (leavesL1 ? 1.1 : 1);
  };
  int64_t best = 1;
  for (int64_t vectors = 2; vectors <= cpu.getVectorRegisters() / 8; ++vectors)
    if (cost(vectors) <= cost(best))
      best = vectors;
  return best;
}

/// Rows that go together read the keys and values once.
static int64_t chooseGroup(AttentionOp op, int64_t sharing) {
  constexpr int64_t maxRows = 4, minTasks = 4;
  int64_t rows = op.sizeOf(AttentionOp::Row).asConstant().value_or(sharing);
  int64_t batch = std::max<int64_t>(op.countTasks(1 << 30).hint(), 1);
  int64_t groups = std::max(llvm::divideCeilSigned(rows, maxRows),
                            llvm::divideCeilSigned(minTasks, batch));
  return llvm::divideCeilSigned(rows, groups);
}

/// With few tasks, each shares its keys among several.
static void splitKeys(AttentionOp op, DType dtype) {
  int64_t group = op.getCpuSchedule().getGroup();
  Expr pieces = max(
      min(floorDiv(wantedTasks, max(op.countTasks(group), 1)),
          floorDiv(op.sizeOf(AttentionOp::Key), AttentionOp::minKeysPerPiece)),
      1);
  if (provablyLessEqual(pieces, 1) || op.getCausal() ||
      provablyLess(op.getCpuSchedule().getFewRows(),
                   op.sizeOf(AttentionOp::Row)))
    return;
  op.setPiecesAttr(prims::ExprsAttr::get(op.getContext(), {pieces}));
  op.getScratchMutable().assign(
      allocate(op, dtype, op.piecePitch() * group * wantedTasks));
  op.getArrivalsMutable().assign(allocateZeros(op, DType::I32, wantedTasks));
}

void kernel::scheduleAttention(AttentionOp op, CpuAttr cpu) {
  auto sharing = static_cast<int64_t>(op.getSharing());
  DType dtype = computeType(op.getResult().getType().getDtype());
  int64_t bytes = info(dtype).bytes, lanes = cpu.getVectorBytes() / bytes;
  int64_t vectors = chooseVectors(op, lanes, cpu);
  const Expr &rows = op.sizeOf(AttentionOp::Row);
  // A tile takes as long for one row as for a register of them.
  int64_t few = std::max(lanes / 2, rows.isConstant() ? 1 : sharing);
  int64_t group = chooseGroup(op, sharing);
  bool isFew = provablyLessEqual(rows, few);
  int64_t parallelFrom = minSharedWork * lanes;
  if (std::optional<int64_t> work = op.work(isFew).asConstant())
    parallelFrom = *work >= parallelFrom;
  op.setScheduleAttr(CpuAttentionAttr::get(
      op.getContext(), few, group, vectors * lanes, tileRows(vectors, cpu),
      keysPerBlock, parallelFrom));

  Expr ofFew = op.scratchPerTask(true), ofTile = op.scratchPerTask(false);
  if (provablyLessEqual(isFew ? ofFew : ofTile, maxStackBytes / bytes))
    return splitKeys(op, dtype);
  op.getScratchMutable().assign(
      allocate(op, dtype,
               max(ofFew * op.countTasks(group),
                   ofTile * op.countTasks(vectors * lanes))));
}
