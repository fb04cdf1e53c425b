//===- TensorCores.cpp - The tile of a product on a GPU -------------------===//

#include "Gpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::divideCeilSigned;

/// Rows, and the columns of all right factors together.
static constexpr std::pair<int64_t, int64_t> tiles[] = {
    {128, 128}, {128, 64}, {64, 128}, {64, 64}, {128, 32},
    {64, 32},   {32, 32},  {16, 32},  {16, 16}};

/// These fit an H100's times, which test/gpu/sweep.py measures. First,
/// what a multiprocessor gets through in a cycle, for a step's terms.
static constexpr double sumsPerCycle = 32, bytesPerCycle = 48;
/// A step's wait and barrier, and a block's start and epilogue.
static constexpr double cyclesPerStep = 60, cyclesPerBlock = 400;
/// From the start of a step's copies to their end.
static constexpr double cyclesPerCopy = 2000;
/// A small kernel, from the end of the one before it.
static constexpr double cyclesPerKernel = 5000;
/// The terms are split among blocks only if that takes at most this share of
/// the time.
static constexpr double maxSplitKShare = 0.75;
/// Past this many, the first step's copies only start later.
static constexpr int64_t maxStages = 8;
/// Up to this, in `Analysis::cost`, the epilogue's steps go together.
static constexpr int64_t maxUnrolledCost = 1200;

namespace {
/// Plans for a symbolic number of rows or columns to be `typical`, if given.
struct Planner {
  int64_t countBlocks(const TensorProduct &product, const WarpGrid &tile) const;
  int64_t countStages(const WarpGrid &tile, int64_t pieces) const;
  int64_t countBlocks(const WarpGrid &tile) const;
  double cyclesOf(const WarpGrid &tile, int64_t pieces) const;
  std::pair<WarpGrid, double> bestTile(int64_t pieces) const;
  GpuTensorCoreAttr planTile(const TensorProduct &product,
                             const WarpGrid &tile) const;

  ArrayRef<TensorProduct> products;
  std::optional<int64_t> typical;
  int64_t multiprocessors;
};
} // namespace

int64_t Planner::countBlocks(const TensorProduct &product,
                             const WarpGrid &tile) const {
  auto count = [&](ArrayRef<int64_t> axes, int64_t each) {
    bool isFree = typical && !product.sizeOf(axes).isConstant();
    return divideCeilSigned(
        isFree ? *typical : product.nest->count(setOf(axes)), each);
  };
  return product.nest->count(setOf(product.batch)) *
         count(product.rows, tile.rows) *
         count(product.columns, tile.width / std::ssize(product.rights()));
}

int64_t Planner::countBlocks(const WarpGrid &tile) const {
  int64_t blocks = 0;
  for (const TensorProduct &product : products)
    blocks += countBlocks(product, tile);
  return blocks;
}

static int64_t countSteps(ArrayRef<TensorProduct> products, int64_t pieces) {
  int64_t steps = 0;
  for (const TensorProduct &product : products)
    steps = std::max(steps, product.stepsPerPiece().hint());
  return divideCeilSigned(steps, pieces);
}

/// With blocks to spare, a multiprocessor hides the copies' latency by holding
/// several. A block that is alone needs a long ring.
int64_t Planner::countStages(const WarpGrid &tile, int64_t pieces) const {
  int64_t blocks = countBlocks(tile) * pieces;
  int64_t bytes =
      blocks <= multiprocessors ? maxSharedBytesOnHopper : maxSharedBytes;
  return std::max<int64_t>(
      2, std::min({countSteps(products, pieces) + 1, bytes / tile.stageBytes(),
                   blocks > 2 * multiprocessors ? 4 : maxStages}));
}

double Planner::cyclesOf(const WarpGrid &tile, int64_t pieces) const {
  // Each thread copies a chunk of each factor.
  for (const TensorProduct &product : products)
    if (tile.width / std::ssize(product.rights()) * stepBytes <
        tile.threads() * chunkBytes)
      return INFINITY;
  int64_t rounds =
      divideCeilSigned(countBlocks(tile) * pieces, multiprocessors);
  int64_t stages = countStages(tile, pieces);
  int64_t resident =
      std::clamp<int64_t>(maxSharedBytesOnHopper / tile.sharedBytes(stages), 1,
                          std::max<int64_t>(rounds, 1));
  int64_t ahead = stages - (stages >= 4 ? 2 : 1);
  double work =
      std::max(static_cast<double>(tile.rows * tile.width) / sumsPerCycle,
               static_cast<double>(tile.stageBytes()) / bytesPerCycle);
  double step = std::max(work + cyclesPerStep,
                         cyclesPerCopy / static_cast<double>(ahead * resident));
  double cycles = static_cast<double>(countSteps(products, pieces) - 1) * step +
                  work + cyclesPerBlock;
  // The pieces' sums are stored, and then loaded by another kernel.
  if (pieces > 1)
    cycles +=
        2 * static_cast<double>(tile.rows * tile.sumsPitch()) / bytesPerCycle;
  return static_cast<double>(rounds) * cycles +
         (pieces > 1 ? cyclesPerKernel : 0);
}

/// Of the epilogue: 16 bytes of the first store, if it has them side by side.
static int64_t chooseLanes(const TensorProduct &product) {
  const Analysis &nest = *product.nest;
  int64_t axis = product.columns.back();
  StoreOp store = nest.stores.front();
  if (store.getIndex().strideOf(axis) != Expr(1))
    return 1;
  Exprs start = axesOf(nest.extents);
  start[axis] = 0;
  int64_t lanes = std::min<int64_t>(
      chunkBytes / info(prims::dtypeOf(store.getValue())).bytes, 8);
  while (!provablyDivides(lanes, nest.extents[axis]) ||
         !provablyDivides(lanes, store.getIndex().substituteAxes(start)))
    lanes /= 2;
  return lanes;
}

GpuTensorCoreAttr Planner::planTile(const TensorProduct &product,
                                    const WarpGrid &tile) const {
  int64_t lanes = chooseLanes(product),
          columns = tile.width / std::ssize(product.rights());
  int64_t cost = product.nest->cost(setOf(product.columns)) * lanes;
  int64_t unroll =
      std::clamp<int64_t>(tile.rows * columns / lanes / tile.threads(), 1, 8);
  while (unroll > 1 && unroll * cost > maxUnrolledCost)
    unroll /= 2;
  return GpuTensorCoreAttr::get(
      product.nest->op().getContext(), product.columns.back(), lanes, tile.rows,
      columns, countStages(tile, 1), unroll, tile.threads());
}

std::pair<WarpGrid, double> Planner::bestTile(int64_t pieces) const {
  auto cycles = [&](std::pair<int64_t, int64_t> tile) {
    return cyclesOf({tile.first, tile.second}, pieces);
  };
  auto best = *std::ranges::min_element(tiles, {}, cycles);
  return {{best.first, best.second}, cycles(best)};
}

Choice kernel::planTensorCores(const TensorProduct &product, GpuAttr gpu) {
  Planner planner{product, std::nullopt, gpu.getMultiprocessors()};
  auto [tile, best] = planner.bestTile(1);
  Choice choice{planner.planTile(product, tile)};
  const Analysis &nest = *product.nest;
  AxisSet kept = nest.allAxes() & ~nest.reducedAxes();
  if (nest.isCut || product.rights().size() > 1 ||
      nest.maxCount(kept) != nest.count(kept))
    return choice;
  best *= maxSplitKShare;
  for (int64_t pieces = 2; pieces <= planner.multiprocessors; pieces *= 2)
    if (double cycles = planner.bestTile(pieces).second; cycles < best) {
      choice.cut = {product.terms.front(), pieces, product.columns.back()};
      best = cycles;
    }
  return choice;
}

SmallVector<Schedule> kernel::listTensorCoreTiles(const TensorProduct &product,
                                                  GpuAttr gpu) {
  Planner planner{product, std::nullopt, gpu.getMultiprocessors()};
  return llvm::map_to_vector(tiles, [&](auto tile) -> Schedule {
    return planner.planTile(product, {tile.first, tile.second});
  });
}

SmallVector<GpuTensorCoreAttr>
kernel::planTogether(ArrayRef<TensorProduct> products, GpuAttr gpu,
                     std::optional<int64_t> typical) {
  Planner planner{products, typical, gpu.getMultiprocessors()};
  WarpGrid tile = planner.bestTile(1).first;
  return llvm::map_to_vector(products, [&](const TensorProduct &product) {
    return planner.planTile(product, tile);
  });
}
