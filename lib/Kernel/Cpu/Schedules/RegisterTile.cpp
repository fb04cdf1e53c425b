//===- RegisterTile.cpp - The shape of a CPU's microkernel ----------------===//
//
// A tile of the result stays in registers. For each term it loads a few vectors
// of the right operand, and broadcasts an element of the left one for each row.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Windows.h"
#include "Cpu/Schedules/Contraction.h"
#include "thunderc/Kernel/Targets.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::divideCeilSigned;

/// The bytes that a core loads in a cycle, from L2 and from further away.
static constexpr double nearBytesPerCycle = 40, farBytesPerCycle = 8;
/// From so many multiply-adds on, threads share a product.
static constexpr int64_t minSharedProducts = 1 << 16;
/// Each row needs an address, and may need one of L1's ways.
static constexpr int64_t maxRows = 8;
/// Each sum has its own copy of the tile's code.
static constexpr size_t maxSums = 3;
/// Choosing between an image and its padding takes a dozen scalar instructions
/// for each row and tap. This many channels hide them.
static constexpr int64_t minGuardedTerms = 32;
/// With fewer uses, an operand that is not in panels is no faster in a tile
/// than as a plain reduction.
static constexpr int64_t minReuse = 3;

static double sizeOf(const Product &product, ArrayRef<int64_t> axes) {
  return static_cast<double>(product.sizeOf(axes).hint());
}

int64_t kernel::bytesOf(const Product &product, Value operand) {
  int64_t bytes = 0;
  for (const Access &load : product.loadsOf(operand))
    bytes += product.nest->footprint(load);
  return bytes;
}

/// The instruction that multiplies, if it is not the plain multiply-add.
static StringRef chooseDot(const Product &product, CpuAttr cpu) {
  // For floats, such an instruction takes denormals as 0. Eager uses it too,
  // above this size.
  constexpr int64_t maxExactTerms = 16 * 16 * 16;
  // The right operand has to be interleaved first, which a small product does
  // not repay.
  constexpr int64_t minRows = 2 * maxRows, minColumns = 16;
  for (const DotInstruction &dot : dotInstructions)
    if (is(dot.accumulator, Floats) && cpu.hasFeature(dot.feature) &&
        product.findDot(dot.name) &&
        provablyLess(maxExactTerms, thunderc::product(product.nest->extents)) &&
        product.sizeOf(product.rows).hint() >= minRows &&
        product.nest->extents[product.axis].hint() >= minColumns)
      return dot.name;
  return "";
}

bool kernel::isLeftReady(const Tiling &tiling, CpuAttr cpu) {
  const Product &product = tiling.product;
  const Analysis &nest = *product.nest;
  bool isPacked = tiling.dot().isPacked();
  if (std::optional<GuardedLoad> runs = product.findLeftRuns(isPacked))
    return runs->conditions.empty() ||
           nest.extents[product.terms.back()].hint() >= minGuardedTerms;
  if (isPacked || !product.left.getDefiningOp<LoadOp>())
    return false;
  Access load = product.loadsOf(product.left).front();
  if (!provablyIndexes(load.index(), bufferType(load.buffer).getLength()))
    return false;
  return product.isDepthwise()
             ? product.hasWholePanels(product.left, tiling.width())
             : nest.footprint(load) <= cpu.getL1Bytes();
}

/// The cycles for one term of a tile. A core does two multiply-adds and two
/// loads in a cycle, and a sum waits four cycles for its last term. Loads are
/// never quite free, especially the vectors, which come from L2.
static double termCycles(double rows, double vectors, bool isDepthwise) {
  constexpr double latency = 4.5, perBroadcast = 0.075, perVector = 0.125;
  double loads = vectors + rows * (isDepthwise ? vectors : 1);
  return std::max({rows * vectors / 2, loads / 2, latency}) +
         perBroadcast * rows + perVector * vectors;
}

/// What it costs to share so many equal tasks: three times in four among two
/// threads, and otherwise among eight.
static double unevenness(double tasks) {
  return (2 * std::ceil(tasks / 2) * 3 + 8 * std::ceil(tasks / 8)) / 4 / tasks;
}

/// A tile for each number of vectors.
static SmallVector<Tiling, 0> tilingsOf(const Product &product, CpuAttr cpu) {
  const Analysis &nest = *product.nest;
  int64_t bytes = std::max(info(prims::dtypeOf(product.left)).bytes + 0U, 4U);
  int64_t columns = nest.extents[product.axis].hint();
  int64_t rows = product.sizeOf(product.rows).hint();
  int64_t lanes = std::clamp<int64_t>(
      static_cast<int64_t>(llvm::bit_ceil<uint64_t>(columns)), 2,
      cpu.getVectorBytes() / bytes);

  auto delay = [&](Value operand) {
    return bytesOf(product, operand) <= cpu.getL2Bytes() / 2
               ? 1 / nearBytesPerCycle
               : 1 / farBytesPerCycle;
  };
  double leftCycles = bytesOf(product, product.left) * delay(product.left);
  double termDelay = lanes * bytes * delay(product.rights.front());
  bool isShared = nest.count(nest.allAxes()) >= minSharedProducts;

  SmallVector<Tiling, 0> tilings;
  StringRef dot = chooseDot(product, cpu);
  for (int64_t vectors = 1; vectors <= cpu.getVectorRegisters() / 4;
       ++vectors) {
    // Besides the operands, one register stays free, or LLVM spills sums.
    int64_t spare = cpu.getVectorRegisters() - vectors - 3 + cpu.hasFma();
    int64_t tiles = divideCeilSigned(rows, std::min(spare / vectors, maxRows));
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
    auto tile =
        RegisterTileAttr::get(cpu.getContext(), product.axis, lanes, vectors,
                              divideCeilSigned(rows, tiles), dot, 1);
    tilings.push_back({product, tile, cycles, steps * tiles * term});
  }
  return tilings;
}

/// The cycles for rearranging the operands, and for results that do not lie
/// along the vectors.
static double movingCycles(const Tiling &tiling, CpuAttr cpu) {
  const Product &product = tiling.product;
  const Analysis &nest = *product.nest;
  // For each element: copied by vectors, transposed in registers, or moved
  // alone.
  const double copied = 2.0 / tiling.tile.getLanes(), transposed = 3 * copied,
               alone = 1.5;
  auto isContiguous = [&](const Access &access) {
    return !contains(nest.axesOf(access.op), product.axis) ||
           nest.strideOf(access, product.axis) == 1;
  };
  double cycles = 0;
  // A constant that is widened is widened in each call.
  if (!isLeftReady(tiling, cpu) && !(product.isConstant(product.left) &&
                                     product.left.getDefiningOp<LoadOp>()))
    cycles += 2 * transposed * bytesOf(product, product.left) / 4;
  for (Value right : product.rights)
    if (!product.isConstant(right) &&
        !product.isInPanels(right, tiling.width()))
      cycles += static_cast<double>(nest.count(nest.axesOf(right))) *
                (llvm::all_of(product.loadsOf(right), isContiguous)
                     ? copied * sourcesOf(right).size()
                 : product.runsAlongTerms(right) ? transposed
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
  return product.sizeOf(product.terms).hint() > maxUnrolledTaps &&
         nest.strideOf(nest.accesses.back(), product.axis) == 1 &&
         nest.extents[product.axis].hint() >= 8 &&
         !findWindows(nest, product.left).empty();
}

/// Whether a convolution has so few channels, in planes, that vectors are
/// better off along the image's rows.
static bool isImageFilter(const Product &product) {
  constexpr int64_t maxChannels = 4;
  const Analysis &nest = *product.nest;
  SmallVector<SlidingAxes> windows = findWindows(nest, product.left);
  if (nest.extents[product.axis].hint() > maxChannels || windows.empty())
    return false;
  int64_t channels = product.sizeOf(product.terms).hint();
  for (const SlidingAxes &window : windows)
    channels /= nest.extents[window.tap].hint();
  return channels <= maxChannels &&
         llvm::all_of(product.loadsOf(product.left), [&](const Access &load) {
           return nest.strideOf(load, windows.back().place) == 1;
         });
}

bool kernel::completeEstimate(Tiling &tiling, CpuAttr cpu) {
  const Product &product = tiling.product;
  auto isPacked = [&](Value right) {
    return product.isConstant(right) ||
           product.isInPanels(right, tiling.width());
  };
  if ((product.isDepthwise() && !suitsTiles(product)) ||
      (product.sizeOf(product.rows).hint() < minReuse && !product.words &&
       !llvm::all_of(product.rights, isPacked)))
    return false;
  double packed =
      tiling.arithmetic / static_cast<double>(tiling.dot().termsPerLane);
  tiling.cycles -= std::exchange(tiling.arithmetic, packed) - packed;
  tiling.cycles += movingCycles(tiling, cpu);
  return true;
}

std::optional<Tiling> kernel::chooseTiling(const Analysis &nest, CpuAttr cpu) {
  if (nest.reductions.size() > maxSums)
    return std::nullopt;
  std::optional<Tiling> best;
  for (int64_t axis = 0; axis < nest.rank(); ++axis) {
    std::optional<Product> product = Product::of(nest, axis);
    if (!product)
      continue;
    if (!product->words && isImageFilter(*product))
      return std::nullopt;
    Tiling tiling = *llvm::min_element(
        tilingsOf(*product, cpu),
        [](const Tiling &a, const Tiling &b) { return a.cycles < b.cycles; });
    if (completeEstimate(tiling, cpu) &&
        (!best || tiling.cycles <= best->cycles))
      best = std::move(tiling);
  }
  return best;
}

SmallVector<Tiling, 0> kernel::listTilings(const Analysis &nest, CpuAttr cpu) {
  SmallVector<Tiling, 0> tilings;
  for (int64_t axis = 0; axis < nest.rank(); ++axis)
    if (std::optional<Product> product = Product::of(nest, axis))
      tilings.append(tilingsOf(*product, cpu));
  return tilings;
}

std::optional<Tiling> Tiling::of(const Analysis &nest) {
  RegisterTileAttr tile = nest.op().getTileAttr();
  std::optional<Product> product =
      tile ? Product::of(nest, tile.getAxis()) : std::nullopt;
  return product && product->findDot(tile.getDot())
             ? std::optional(Tiling{*product, tile})
             : std::nullopt;
}
