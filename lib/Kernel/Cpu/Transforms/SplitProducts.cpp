//===- SplitProducts.cpp - Split-K ----------------------------------------===//

#include "Cpu/Schedules/Contraction.h"
#include "Cpu/Schedules/Planners.h"
#include "Cpu/Transforms/Pieces.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_SPLITPRODUCTS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// After about so many terms a tile's sums go to memory anyway.
static constexpr int64_t minTermsPerPiece = 1024;

/// The pieces that would give every thread a task.
static int64_t countWantedPieces(const Tiling &tiling, CpuAttr cpu) {
  const Product &product = tiling.product;
  std::optional<Choice> plan = planContraction(tiling, cpu);
  if (!plan)
    return 1;
  int64_t block = cast<CpuContractionAttr>(plan->schedule).getPanels();
  Expr tasks = product.sizeOf(product.outer) *
               ceilDiv(product.sizeOf(product.rows), tiling.tile.getRows()) *
               ceilDiv(product.sizeOf(product.axis), block * tiling.width());
  return std::min(2 * wantedTasks / std::max<int64_t>(tasks.hint(), 1),
                  product.sizeOf(product.terms).hint() / minTermsPerPiece);
}

static void split(const Analysis &nest, const Pieces &pieces) {
  llvm::DenseMap<Operation *, Value> sums = pieces.reduceEach();
  Exprs extents{pieces.count()};
  llvm::append_range(extents, pieces.keptExtents());
  NestBuilder builder(nest.op(), nest.op().getLoc(), extents);
  ArrayRef<Expr> positions = ArrayRef(builder.axes).drop_front();
  Expr place = pieces.placeOf(builder.axes.front(), positions);
  builder.inlineBody(
      nest.op(), positions, [&](Operation *op, auto &) -> std::optional<Value> {
        if (!isa<ReduceOp>(op))
          return std::nullopt;
        return builder.reduce(Combiner::Sum, builder.load(sums[op], {place}),
                              nullptr, only(0));
      });
  collapseAxes(builder.finish());
  nest.op().erase();
}

static void splitIfNarrow(NestOp op, CpuAttr cpu) {
  Analysis nest(op);
  if (op.getTile() || op.getSchedule() || nest.multipliesWords() ||
      !product(nest.extents).isConstant() ||
      nest.count(nest.reducedAxes()) < 2 * minTermsPerPiece)
    return;
  std::optional<Tiling> tiling = chooseTiling(nest, cpu);
  // A weight would be packed anew for each way in which it is split.
  if (!tiling || tiling->product.isConstant(tiling->product.rights.front()))
    return;
  int64_t wanted = countWantedPieces(*tiling, cpu);
  // The outermost term that is long enough, or else the longest.
  int64_t axis = std::ranges::max(tiling->product.terms, {}, [&](int64_t term) {
    return std::min(nest.extents[term].hint(), wanted);
  });
  wanted = std::min(wanted, nest.extents[axis].hint());
  if (wanted >= 2)
    split(nest, Pieces(nest, axis, wanted));
}

namespace {
struct SplitProducts : impl::SplitProductsBase<SplitProducts> {
  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());
    getOperation().walk([&](NestOp nest) {
      if (!fillsConstant(nest))
        splitIfNarrow(nest, cpu);
    });
  }
};
} // namespace
