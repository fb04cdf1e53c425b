//===- Contraction.cpp - Matrix products and convolutions -----------------===//
//
// A tile of the result stays in registers. For each term it loads a few vectors
// of the right operand, and broadcasts an element of the left one for each row.
// A block of the right operand stays in L2 while all the rows go by.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Schedules/Contraction.h"
#include "Cpu/Schedules/Planners.h"
#include "Analysis/Windows.h"

#include <numeric>

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::divideCeilSigned;

/// Each row needs an address, and may need one of L1's ways.
static constexpr int64_t mostRows = 8;
/// The terms that a tile adds up before it goes to its totals, as in a BLAS.
static constexpr int64_t deepest = 1024;
/// A staged block is on the stack, and a tile's rows of sums should be in L1.
static constexpr int64_t mostStagedBytes = 144 << 10, widestBlockBytes = 2048;
/// Each sum has its own copy of the tile's code.
static constexpr size_t mostSums = 3;
/// Choosing between an image and its padding takes a dozen scalar instructions
/// for each row and tap. This many channels hide them.
static constexpr int64_t leastGuardedTerms = 32;
/// With fewer uses, an operand that is not in panels is no faster in a tile
/// than as a plain reduction.
static constexpr int64_t leastReuse = 3;

std::pair<AxisSet, AxisSet> kernel::freeAxes(const Analysis &nest,
                                             ReduceOp dot) {
  if (!dot.getFactor())
    return {0, 0};
  AxisSet lhs = nest.axesOf(dot.getValue()), rhs = nest.axesOf(dot.getFactor());
  AxisSet kept = nest.axesOf(dot.getResult());
  return {kept & lhs & ~rhs, kept & rhs & ~lhs};
}

static double sizeOf(const Product &product, ArrayRef<int64_t> axes) {
  return static_cast<double>(product.sizeOf(axes).hint());
}

static int64_t bytesOf(const Product &product, Value operand) {
  int64_t bytes = 0;
  for (const Access &load : product.loadsOf(operand))
    bytes += product.nest->footprint(load);
  return bytes;
}

bool kernel::isConstant(const Product &product, Value value,
                        const llvm::DenseSet<Value> &constants) {
  SmallVector<Access> loads = product.loadsOf(value);
  return !loads.empty() && llvm::all_of(loads, [&](const Access &load) {
    return constants.contains(load.buffer) &&
           IndexedOp(load.op).getPositions().empty();
  });
}

bool kernel::takesPairs(const Product &product, const Machine &machine) {
  // The instruction takes denormals as 0. Eager uses it too, above this size.
  constexpr int64_t mostExactTerms = 16 * 16 * 16;
  // The right operand has to be interleaved first, which few rows do not repay.
  return machine.hasBf16Pairs && product.hasPairs() &&
         thunderc::product(product.nest->extents).hint() > mostExactTerms &&
         product.sizeOf(product.rows).hint() >= 2 * mostRows &&
         product.nest->extents[product.axis].hint() >= 16;
}

bool kernel::isLeftReady(const Tiling &tiling, const Machine &machine) {
  const Product &product = tiling.product;
  const Analysis &nest = *product.nest;
  bool pairs = takesPairs(product, machine);
  if (std::optional<GuardedLoad> runs = product.findLeftRuns(pairs))
    return runs->conditions.empty() ||
           nest.extents[product.terms.back()].hint() >= leastGuardedTerms;
  if (pairs || !product.left.getDefiningOp<LoadOp>())
    return false;
  Access load = product.loadsOf(product.left).front();
  if (!provablyIndexes(load.index(), bufferType(load.buffer).getLength()))
    return false;
  return product.isDepthwise()
             ? product.hasWholePanels(product.left, tiling.width())
             : nest.footprint(load) <= machine.l1Bytes;
}

/// The cycles for one term of a tile. A core does two multiply-adds and two
/// loads in a cycle, and a sum waits four cycles for its last term. Loads are
/// never quite free, least of all the vectors, which come from L2.
static double termCycles(double rows, double vectors, bool isDepthwise) {
  double loads = vectors + rows * (isDepthwise ? vectors : 1);
  return std::max({rows * vectors / 2, loads / 2, 4.5}) + 0.075 * rows +
         0.125 * vectors;
}

/// What it costs to share so many equal tasks among a few threads.
static double unevenness(double tasks) {
  return (2 * std::ceil(tasks / 2) * 3 + 8 * std::ceil(tasks / 8)) / 4 / tasks;
}

static Tiling chooseTile(const Product &product, const Machine &machine) {
  const Analysis &nest = *product.nest;
  int64_t bytes = std::max(info(prims::dtypeOf(product.left)).bytes + 0U, 4U);
  int64_t columns = nest.extents[product.axis].hint();
  int64_t rows = product.sizeOf(product.rows).hint();
  int64_t lanes = std::clamp<int64_t>(
      static_cast<int64_t>(llvm::bit_ceil<uint64_t>(columns)), 2,
      machine.vectorBytes / bytes);
  // The cycles for a byte, from L2 or from further away.
  auto delay = [&](Value operand) {
    return bytesOf(product, operand) <= machine.l2Bytes / 2 ? 1.0 / 40
                                                            : 1.0 / 8;
  };
  double leftCycles = bytesOf(product, product.left) * delay(product.left);
  double termDelay = lanes * bytes * delay(product.rights.front());
  bool isShared = nest.count(nest.allAxes()) >= 1 << 16;

  Tiling best{product, lanes, 1, 1, INFINITY};
  for (int64_t vectors = 1; vectors <= machine.vectorRegisters / 4; ++vectors) {
    // Besides the operands, one register stays free, or LLVM spills sums.
    int64_t spare = machine.vectorRegisters - vectors - 3 + machine.hasFma;
    int64_t tiles = divideCeilSigned(rows, std::min(spare / vectors, mostRows));
    double panels =
        sizeOf(product, product.outer) *
        static_cast<double>(divideCeilSigned(columns, vectors * lanes));
    double term = termCycles(static_cast<double>(rows) / tiles, vectors,
                             product.isDepthwise());
    double steps = panels * sizeOf(product, product.terms);
    // Waiting for the operands and multiplying overlap, but not fully.
    auto [shorter, longer] = std::minmax(
        {steps * tiles * term, steps * vectors * termDelay + leftCycles});
    double cycles =
        (longer + shorter / 3) * (isShared ? unevenness(panels * tiles) : 1);
    if (cycles < best.cycles)
      best = {product, lanes,
              vectors, divideCeilSigned(rows, tiles),
              cycles,  steps * tiles * term};
  }
  return best;
}

/// The cycles for rearranging the operands, and for results that do not lie
/// along the vectors.
static double movingCycles(const Tiling &tiling, const Machine &machine,
                           const llvm::DenseSet<Value> &constants) {
  const Product &product = tiling.product;
  const Analysis &nest = *product.nest;
  // For each element: copied by vectors, turned in registers, or moved alone.
  const double copied = 2.0 / tiling.lanes, turned = 3 * copied, alone = 1.5;
  auto isContiguous = [&](const Access &access) {
    return !contains(nest.axesOf(access.op), product.axis) ||
           nest.strideOf(access, product.axis) == 1;
  };
  double cycles = 0;
  if (!isLeftReady(tiling, machine) &&
      !isConstant(product, product.left, constants))
    cycles += 2 * turned * bytesOf(product, product.left) / 4;
  for (Value right : product.rights)
    if (!isConstant(product, right, constants) &&
        !product.isInPanels(right, tiling.width()))
      cycles += static_cast<double>(nest.count(nest.axesOf(right))) *
                (llvm::all_of(product.loadsOf(right), isContiguous)
                     ? copied * sourcesOf(right).size()
                 : product.runsAlongTerms(right) ? turned
                                                 : alone);
  for (const Access &access : nest.accesses)
    if ((nest.axesOf(access.op) & nest.reducedAxes()) == 0 &&
        !isContiguous(access))
      cycles += alone * static_cast<double>(nest.count(nest.axesOf(access.op)));
  return cycles;
}

/// Whether a depthwise product is a large convolution with its channels last.
static bool suitsTiles(const Product &product) {
  const Analysis &nest = *product.nest;
  return product.sizeOf(product.terms).hint() > mostUnrolledTaps &&
         nest.strideOf(nest.accesses.back(), product.axis) == 1 &&
         nest.extents[product.axis].hint() >= 8 &&
         !findWindows(nest, product.left).empty();
}

/// Whether a convolution has so few channels, in planes, that vectors are
/// better off along the image's rows.
static bool isImageFilter(const Product &product) {
  constexpr int64_t mostChannels = 4;
  const Analysis &nest = *product.nest;
  SmallVector<Window> windows = findWindows(nest, product.left);
  if (nest.extents[product.axis].hint() > mostChannels || windows.empty())
    return false;
  int64_t channels = product.sizeOf(product.terms).hint();
  for (const Window &window : windows)
    channels /= nest.extents[window.tap].hint();
  return channels <= mostChannels &&
         llvm::all_of(product.loadsOf(product.left), [&](const Access &load) {
           return nest.strideOf(load, windows.back().place) == 1;
         });
}

std::optional<Tiling>
kernel::chooseTiling(const Analysis &nest, const Machine &machine,
                     const llvm::DenseSet<Value> &constants) {
  if (nest.reductions.size() > mostSums)
    return std::nullopt;
  std::optional<Tiling> best;
  for (int64_t axis = 0; axis < nest.rank(); ++axis) {
    std::optional<Product> product = Product::of(nest, axis);
    if (!product)
      continue;
    if (isImageFilter(*product))
      return std::nullopt;
    Tiling tiling = chooseTile(*product, machine);
    auto isPacked = [&](Value right) {
      return isConstant(*product, right, constants) ||
             product->isInPanels(right, tiling.width());
    };
    if ((product->isDepthwise() && !suitsTiles(*product)) ||
        (product->sizeOf(product->rows).hint() < leastReuse &&
         !llvm::all_of(product->rights, isPacked)))
      continue;
    if (takesPairs(*product, machine))
      tiling.cycles -= tiling.arithmetic /= 2;
    tiling.cycles += movingCycles(tiling, machine, constants);
    if (!best || tiling.cycles <= best->cycles)
      best = std::move(tiling);
  }
  return best;
}

/// Whether each block of the right operands is first copied to the stack.
static bool shouldStage(const Tiling &tiling, const Machine &machine) {
  const Product &product = tiling.product;
  int64_t tiles = ceilDiv(product.sizeOf(product.rows), tiling.height).hint();
  return llvm::any_of(product.rights, [&](Value right) {
    if (!product.hasWholePanels(right, tiling.width()) ||
        (tiles > 1 && !right.getDefiningOp<LoadOp>()))
      return true;
    // Rows that lie far apart evict each other before the next tile comes.
    return tiles > 2 && !product.isInPanels(right, tiling.width()) &&
           bytesOf(product, right) >
               machine.l1Bytes * product.sizeOf(product.outer).hint();
  });
}

/// The size of the equal parts, of at most `most`, that make up `whole`.
static int64_t evenPart(int64_t whole, int64_t most) {
  return divideCeilSigned(whole,
                          divideCeilSigned(whole, std::max<int64_t>(most, 1)));
}

/// Sets the size of a block of the right operands.
static void chooseBlock(const Tiling &tiling, const Machine &machine,
                        Plan &plan) {
  const Product &product = tiling.product;
  Value right = product.rights.front();
  int64_t bytes = plan.pairs ? 2 : info(prims::dtypeOf(right)).bytes;
  int64_t rows = product.sizeOf(product.rows).hint();
  Expr terms = product.sizeOf(product.terms);
  int64_t panels = ceilDiv(product.sizeOf(product.axis), tiling.width()).hint();
  int64_t termBytes = tiling.width() * bytes * std::ssize(product.rights);
  // The next block and the left operand pass through L2 too.
  int64_t room =
      std::min(machine.l2Bytes / 4, plan.keep ? mostStagedBytes : INT64_MAX);

  int64_t depth = deepest;
  bool isPacked = product.isInPanels(right, tiling.width());
  bool leftStays = rows * terms.hint() * bytes <= machine.l2Bytes / 2;
  if (!isPacked && !product.runsAlongTerms(right) &&
      bytesOf(product, right) > machine.l2Bytes)
    // Memory delivers long pieces of few rows best.
    depth = std::clamp<int64_t>(rows * 2, 16, deepest / 4);
  else if (!isPacked && !leftStays && panels * termBytes * depth > room)
    // Each block reads all of the left operand, so wider ones read less.
    depth = deepest / 2;
  depth = std::clamp<int64_t>(room / termBytes, 1, depth);
  if (terms.isConstant())
    depth = evenPart(terms.hint(), depth);
  plan.depth = static_cast<int64_t>(llvm::alignTo(depth, 16));

  int64_t block = std::min(room / plan.depth, widestBlockBytes) / termBytes;
  // A thread's first block is not fetched ahead, so small ones are better.
  if (isPacked && leftStays)
    block = std::min(block, deepest / 4 / plan.depth);
  // Threads that share a block all read it, which few rows do not repay.
  if (rows <= 4 * tiling.height && product.outer.empty())
    block = std::min(block, divideCeilSigned(panels, 8));
  // What follows the product takes four vectors at a time, if it can.
  int64_t unit = 4 / std::gcd(tiling.vectors, 4);
  if (block < unit || panels % unit != 0)
    unit = 1;
  plan.block = evenPart(panels / unit, block / unit) * unit;
}

std::optional<Plan> kernel::planContraction(const Analysis &nest,
                                            const Machine &machine) {
  std::optional<Tiling> tiling = chooseTiling(nest, machine);
  if (!tiling ||
      (tiling->product.isDepthwise() && !isLeftReady(*tiling, machine)))
    return std::nullopt;
  const Product &product = tiling->product;
  Plan plan{.kind = ScheduleKind::Contraction,
            .axis = product.axis,
            .lanes = tiling->lanes,
            .tile = tiling->height,
            .vectors = tiling->vectors};
  plan.pairs = takesPairs(product, machine) && isLeftReady(*tiling, machine);
  plan.keep = plan.pairs || shouldStage(*tiling, machine);
  chooseBlock(*tiling, machine, plan);
  // A model's weights come from memory, even if each of them would fit in L2.
  if (bytesOf(product, product.rights.front()) > 2 * machine.l1Bytes)
    plan.prefetch = 2;
  return plan;
}
