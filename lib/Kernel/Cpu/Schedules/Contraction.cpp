//===- Contraction.cpp - The loops around a microkernel -------------------===//
//
// A block of the right operand stays in L2 while all the rows go by. The sums
// then go through the rest of the nest, which is the *epilogue*.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Schedules/Contraction.h"
#include "Cpu/Schedules/Planners.h"

#include <numeric>

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::divideCeilSigned;

/// The terms that a tile adds up before it goes to its totals, as in a BLAS.
static constexpr int64_t maxDepth = 1024, depthUnit = 16;
/// A staged block is on the stack, and a tile's rows of sums should be in L1.
static constexpr int64_t maxStagedBytes = 144 << 10, widestBlockBytes = 2048;
/// The stack for sums that wait for their next slice of terms.
static constexpr int64_t waitingBytes = 128 << 10;
/// With few terms, storing the sums before the epilogue takes much of the time.
/// A short epilogue is then repeated for each register instead.
static constexpr int64_t maxDepthInRegisters = 192, maxCostInRegisters = 16;
/// An epilogue up to this cost takes up to four vectors at once. A longer one
/// hides its own latencies, and would spill.
static constexpr int64_t maxUnrolledCost = 80, usualEpilogueVectors = 4;

/// Nibbles are so quickly unfolded that this many tiles each do it themselves.
static constexpr int64_t maxUnstagedTiles = 4;

/// Whether each block of the right operands is first copied to the stack.
static bool shouldStage(const Tiling &tiling, CpuAttr cpu) {
  const Product &product = tiling.product;
  int64_t tiles =
      ceilDiv(product.sizeOf(product.rows), tiling.tile.getRows()).hint();
  return llvm::any_of(product.rights, [&](Value right) {
    if (!product.hasWholePanels(right, tiling.width()) ||
        (tiles > (product.words ? maxUnstagedTiles : 1) &&
         !right.getDefiningOp<LoadOp>()))
      return true;
    // Rows that lie far apart evict each other before the next tile comes.
    return tiles > 2 && !product.isInPanels(right, tiling.width()) &&
           bytesOf(product, right) >
               cpu.getL1Bytes() * product.sizeOf(product.outer).hint();
  });
}

static int64_t wantedEpilogueVectors(const Tiling &tiling, CpuAttr cpu) {
  return hasPolynomial(*tiling.product.nest) ? cpu.getChains()
                                             : usualEpilogueVectors;
}

/// The size of the equal parts, of at most `limit`, that make up `whole`.
static int64_t evenPart(int64_t whole, int64_t limit) {
  return divideCeilSigned(whole,
                          divideCeilSigned(whole, std::max<int64_t>(limit, 1)));
}

/// The terms and the panels in a block of the right operands.
static std::pair<int64_t, int64_t> chooseBlock(const Tiling &tiling,
                                               CpuAttr cpu, bool isStaged) {
  const Product &product = tiling.product;
  Value right = product.rights.front();
  int64_t bytes = info(tiling.dot().rhs).bytes;
  int64_t rows = product.sizeOf(product.rows).hint();
  Expr terms = product.sizeOf(product.terms);
  int64_t panels = ceilDiv(product.sizeOf(product.axis), tiling.width()).hint();
  int64_t termBytes = tiling.width() * bytes * std::ssize(product.rights);
  // The next block and the left operand pass through L2 too.
  int64_t room =
      std::min(cpu.getL2Bytes() / 4, isStaged ? maxStagedBytes : INT64_MAX);

  int64_t depth = maxDepth;
  bool isPacked = product.isInPanels(right, tiling.width());
  bool leftStays = rows * terms.hint() * bytes <= cpu.getL2Bytes() / 2;
  if (!isPacked && !product.runsAlongTerms(right) &&
      bytesOf(product, right) > cpu.getL2Bytes() &&
      panels * termBytes > widestBlockBytes / 4)
    // Memory delivers long pieces of few rows best.
    depth = std::clamp<int64_t>(rows * 2, depthUnit, maxDepth / 4);
  else if (!isPacked && !leftStays && panels * termBytes * depth > room)
    // Each block reads all of the left operand, so wider ones read less.
    depth = maxDepth / 2;
  depth = std::clamp<int64_t>(room / termBytes, 1, depth);
  if (terms.isConstant())
    depth = evenPart(terms.hint(), depth);
  depth = static_cast<int64_t>(llvm::alignTo(depth, depthUnit));

  int64_t block = std::min(room / depth, widestBlockBytes) / termBytes;
  // A thread's first block is not fetched ahead, so small ones are better.
  if (isPacked && leftStays)
    block = std::min(block, maxDepth / 4 / depth);
  // Threads that share a block all read it, which few rows do not repay.
  constexpr int64_t fewTiles = 4, wantedBlocks = 8;
  if (rows <= fewTiles * tiling.tile.getRows() && product.outer.empty())
    block = std::min(block, divideCeilSigned(panels, wantedBlocks));
  // A block is a whole number of the epilogue's steps, where that can be.
  int64_t vectors = wantedEpilogueVectors(tiling, cpu);
  int64_t unit = vectors / std::gcd(tiling.tile.getVectors(), vectors);
  while (unit > 1 && (block < unit || panels % unit != 0))
    unit /= 2;
  return {depth, evenPart(panels / unit, block / unit) * unit};
}

/// Other kernels share out rows, so a thread that takes a band of them finds
/// its left operand and its result in its own caches. Between two dies of Zen
/// 3, that makes a MobileNet 6% faster.
static int64_t chooseBandRows(const Tiling &tiling, bool isStaged) {
  // Weights are fetched ahead, and no other core has to give them up.
  constexpr int64_t weightsPerTemporary = 8;
  constexpr int64_t minRows = 24, minStagedRows = 512;
  const Product &product = tiling.product;
  if (!product.hasPanels(tiling.width()))
    return 0;
  int64_t terms = product.sizeOf(product.terms).hint();
  int64_t columns = product.sizeOf(product.axis).hint();
  // So many rows of the left operand and the result are as large as the right.
  int64_t rows = terms * columns * std::ssize(product.rights) /
                 std::max<int64_t>(terms + columns, 1);
  Value right = product.loadsOf(product.rights.front()).front().buffer;
  if (!right.getDefiningOp<AllocOp>())
    rows /= weightsPerTemporary;
  return std::max(rows, isStaged ? minStagedRows : minRows);
}

static int64_t chooseEpilogueVectors(const Tiling &tiling,
                                     const Product::Slices &slices,
                                     int64_t panels, CpuAttr cpu) {
  const Analysis &nest = *tiling.product.nest;
  const Expr &columns = nest.extents[tiling.product.axis];
  int64_t cost = 0;
  for (Operation &op : *nest.body)
    if ((nest.axesOf(&op) & nest.reducedAxes()) == 0)
      cost += costOf(&op);
  if (!provablyDivides(tiling.width(), columns) || cost > maxUnrolledCost)
    return 1;
  if (slices.count == 1 && slices.depth <= maxDepthInRegisters &&
      cost <= maxCostInRegisters && nest.reductions.size() == 1)
    return 0;
  int64_t vectors = std::gcd(panels * tiling.tile.getVectors(),
                             wantedEpilogueVectors(tiling, cpu));
  while (!provablyDivides(vectors * tiling.tile.getLanes(), columns))
    vectors /= 2;
  return vectors;
}

std::optional<Choice> kernel::planContraction(Tiling tiling, CpuAttr cpu) {
  const Product &product = tiling.product;
  RegisterTileAttr &tile = tiling.tile;
  if (!isLeftReady(tiling, cpu)) {
    if (product.isDepthwise())
      return std::nullopt;
    tile = RegisterTileAttr::get(cpu.getContext(), tile.getAxis(),
                                 tile.getLanes(), tile.getVectors(),
                                 tile.getRows(), "", tile.getSections());
  }
  bool stage = tiling.dot().isPacked() || shouldStage(tiling, cpu);
  auto [depth, panels] = chooseBlock(tiling, cpu, stage);
  Product::Slices slices = product.slice(depth);
  int64_t tileBytes = tile.getRows() * panels * tile.getWidth() *
                      info(prims::dtypeOf(product.left)).bytes *
                      std::ssize(product.rights);
  int64_t waiting =
      slices.count == 1
          ? 1
          : std::clamp<int64_t>(
                waitingBytes / tileBytes, 1,
                std::max<int64_t>(
                    ceilDiv(product.sizeOf(product.rows), tile.getRows())
                        .range()
                        .max,
                    1));
  // A model's weights come from memory, even if each of them would fit in L2.
  bool isLarge =
      bytesOf(product, product.rights.front()) > 2 * cpu.getL1Bytes();
  return Choice{CpuContractionAttr::get(
      cpu.getContext(), tile, depth, panels, stage,
      chooseBandRows(tiling, stage), waiting,
      chooseEpilogueVectors(tiling, slices, panels, cpu),
      prefetchIf(isLarge, CacheLevel::L2), 0)};
}

SmallVector<CpuContractionAttr> kernel::otherBands(CpuContractionAttr plan) {
  return llvm::map_to_vector(
      std::array<int64_t, 2>{0, 2 * plan.getTile().getRows()},
      [&](int64_t rows) {
        return CpuContractionAttr::get(
            plan.getContext(), plan.getTile(), plan.getDepth(),
            plan.getPanels(), plan.getStage(), rows, plan.getWaitingTiles(),
            plan.getEpilogueVectors(), plan.getPrefetch(),
            plan.getParallelFrom());
      });
}
