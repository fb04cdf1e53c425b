//===- SplitScans.cpp - Few long scans, on many threads -------------------===//

#include "Cpu/Schedules/Planners.h"
#include "Cpu/Transforms/Pieces.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_SPLITSCANS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// The terms are read twice, which only so many threads repay.
static constexpr int64_t minPieces = 16;
static constexpr int64_t minTermsPerPiece = 4096;

/// Combines the totals of the pieces before each.
static Value findStarts(const Analysis &nest, const Pieces &pieces,
                        Value totals) {
  ReduceOp scan = nest.reductions.front();
  DType dtype = prims::dtypeOf(scan);
  Exprs extents{pieces.count(), pieces.count()};
  llvm::append_range(extents, pieces.keptExtents());
  NestBuilder builder(nest.op(), nest.op().getLoc(), extents);
  const Expr &piece = builder.axes[0], &other = builder.axes[1];
  ArrayRef<Expr> positions = ArrayRef(builder.axes).drop_front(2);
  Value term = builder.apply(
      Function::Where,
      {builder.nonNegative({piece - other - 1}),
       builder.load(totals, {pieces.placeOf(other, positions)}),
       builder.constant(
           identityOf(scan.getCombiner(), dtype, scan.getContext()), dtype)});
  Value starts = pieces.allocateResults(dtype);
  builder.store(builder.reduce(scan.getCombiner(), term, nullptr, only(1)),
                starts, {pieces.placeOf(piece, positions)});
  collapseAxes(builder.finish());
  return starts;
}

static void split(const Analysis &nest, const Pieces &pieces) {
  ReduceOp scan = nest.reductions.front();
  Value starts = findStarts(nest, pieces, pieces.reduceEach()[scan]);
  pieces.forEachPart([&](const Pieces::Part &part) {
    part.builder.inlineBody(
        nest.op(), part.positions,
        [&](Operation *op, const auto &values) -> std::optional<Value> {
          if (op != scan)
            return std::nullopt;
          Value start = part.builder.load(
              starts, {pieces.placeOf(part.piece, part.positions)});
          return part.builder.apply(
              functionOf(scan.getCombiner()),
              {start, Pieces::reduce(part, scan, values, /*running=*/true)});
        });
  });
  nest.op().erase();
}

static void splitIfLong(NestOp op, CpuAttr cpu) {
  Analysis nest(op);
  if (op.getSchedule() || nest.reductions.size() != 1 ||
      nest.stores.size() != 1 || StoreOp(nest.stores.front()).getSerial() ||
      !product(nest.extents).isConstant())
    return;
  ReduceOp scan = nest.reductions.front();
  // A piece of a product may overflow, and one of maxima hide a zero's sign.
  if (!scan.getRunning() || !mayReorder(nest, scan.getAxes().front()) ||
      (scan.getCombiner() != Combiner::Sum && is(prims::dtypeOf(scan), Floats)))
    return;
  int64_t axis = scan.getAxes().front();
  Schedule plan = planOrdered(nest, cpu).schedule;
  int64_t tasks =
      llvm::divideCeilSigned(nest.count(nest.allAxes() & ~only(axis)),
                             plan.getAxis() == axis ? 1 : plan.getLanes());
  int64_t wanted = std::min(wantedTasks / tasks,
                            nest.extents[axis].hint() / minTermsPerPiece);
  if (wanted >= minPieces)
    split(nest, Pieces(nest, axis, wanted));
}

namespace {
struct SplitScans : impl::SplitScansBase<SplitScans> {
  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());
    getOperation().walk([&](NestOp nest) {
      if (!fillsConstant(nest))
        splitIfLong(nest, cpu);
    });
  }
};
} // namespace
