//===- PackOperands.cpp - Copying a product's operands --------------------===//

#include "Cpu/Transforms/PackOperands.h"
#include "Analysis/Windows.h"
#include "Builder/Packing.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Targets.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_PACKOPERANDS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// Whether an image lies along this window, and has too few channels to be
/// transposed by vectors. Its taps then serve as the runs of terms.
static bool staysInnermost(const Product &product, Value image,
                           const SlidingAxes &window, AxisSet axes) {
  constexpr int64_t minTransposedChannels = 8;
  const Analysis &nest = *product.nest;
  return !product.isDepthwise() && window.dilation == 1 &&
         window.tap == product.terms.back() && product.runsAlongTerms(image) &&
         nest.count(axes & nest.reducedAxes()) < minTransposedChannels;
}

/// Whether the terms run over pixels and the rows over taps, as in the gradient
/// for a convolution's weight.
static bool sumsOverPixels(const Product &product,
                           ArrayRef<SlidingAxes> windows) {
  ArrayRef<Expr> extents = product.nest->extents;
  return !product.isDepthwise() && !windows.empty() &&
         llvm::all_of(windows, [&](const SlidingAxes &window) {
           return llvm::is_contained(product.rows, window.place) &&
                  extents[window.place].isConstant() &&
                  extents[window.place].hint() < extents[window.tap].hint();
         });
}

/// Copies the image once for each tap along its rows. The pixels of a tap are
/// then one long run of terms, in the order that the other operand has them.
static void packShifted(NestOp nest, const Product &product, Value value,
                        SmallVector<SlidingAxes> windows) {
  llvm::sort(windows, [](auto &a, auto &b) { return a.tap < b.tap; });
  windows.pop_back();
  AxisSet axes = product.nest->axesOf(value);
  for (const SlidingAxes &window : windows)
    axes &= ~only(window.place);
  SmallVector<int64_t> order;
  for (ArrayRef<int64_t> group :
       {ArrayRef(product.outer), ArrayRef(product.rows)})
    order.append(listOf(axes & setOf(group)));
  order.append(listOf(axes & setOf(product.terms)));
  for (const SlidingAxes &window : windows)
    llvm::replace(order, window.tap, window.place);
  packImage(nest, value, windows, order);
}

void kernel::packOperand(NestOp nest, const Product &product, Value value,
                         int64_t slack) {
  const Analysis &analysis = *product.nest;
  SmallVector<SlidingAxes> windows = findWindows(analysis, value);
  if (sumsOverPixels(product, windows))
    return packShifted(nest, product, value, windows);
  AxisSet axes = analysis.axesOf(value);
  for (const SlidingAxes &window : windows)
    axes &= ~only(window.tap);
  SmallVector<int64_t> order;
  for (ArrayRef<int64_t> group :
       {ArrayRef(product.outer), ArrayRef(product.rows),
        ArrayRef(product.terms), ArrayRef(product.axis)})
    for (int64_t axis : group)
      if (contains(axes, axis))
        order.push_back(axis);
  for (const SlidingAxes &window : windows)
    if (staysInnermost(product, value, window, axes)) {
      llvm::erase(order, window.place);
      order.push_back(window.place);
    }
  packImage(nest, value, windows, order, slack);
}

void kernel::packLeft(NestOp nest, const Tiling &tiling, CpuAttr cpu) {
  const Product &product = tiling.product;
  // With one panel, each element is used once.
  bool isReused = product.sizeOf(product.axis).hint() > tiling.width() ||
                  !product.left.getDefiningOp<LoadOp>() ||
                  product.isDepthwise();
  if (!isReused || isLeftReady(tiling, cpu))
    return;
  packOperand(nest, product,
              tiling.dot().isPacked() ? beforeWidening(product.left)
                                      : product.left,
              product.isDepthwise() ? tiling.width() : 0);
}

namespace {
struct PackOperands : impl::PackOperandsBase<PackOperands> {
  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());
    getOperation().walk([&](NestOp nest) {
      if (fillsConstant(nest))
        return;
      Analysis analysis(nest);
      // This only asks whether tiles pay. Which one depends on where fusion
      // will send the result.
      std::optional<Tiling> tiling = chooseTiling(analysis, cpu);
      if (tiling && !tiling->product.isDepthwise() &&
          !tiling->product.left.getDefiningOp<LoadOp>())
        packLeft(nest, *tiling, cpu);
    });
  }
};
} // namespace
