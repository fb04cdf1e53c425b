//===- UnrollWindows.cpp - Small windows, tap by tap ----------------------===//

#include "Analysis/Windows.h"
#include "Builder/NestBuilder.h"
#include "Builder/Packing.h"
#include "Cpu/Transforms/PackOperands.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_UNROLLWINDOWS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// What one tap may cost, in instructions, to have its code repeated.
static constexpr int64_t maxTapCost = 24;

static bool hasSmallWindows(const Analysis &nest) {
  if (nest.reductions.size() != 1 || nest.isOrdered() ||
      nest.revisits(nest.reducedAxes()))
    return false;
  AxisSet taps = nest.reducedAxes();
  ReduceOp reduce = nest.reductions.front();
  auto isFixed = [&](int64_t tap) { return nest.extents[tap].isConstant(); };
  auto slides = [&](Value value) { return !findWindows(nest, value).empty(); };
  auto isOutside = [&](StoreOp op) { return (nest.axesOf(op) & taps) == 0; };
  return nest.count(taps) <= maxUnrolledTaps && nest.cost(taps) <= maxTapCost &&
         llvm::all_of(listOf(taps), isFixed) &&
         llvm::all_of(nest.stores, isOutside) &&
         llvm::any_of(reduce->getOperands(), slides);
}

/// Makes a depthwise convolution's operands contiguous along the channels, if
/// its result is.
static void packChannels(NestOp nest) {
  for (bool isImage : {true, false}) {
    Analysis analysis(nest);
    int64_t axis =
        inStoreOrder(analysis, analysis.allAxes() & ~analysis.reducedAxes())
            .back();
    std::optional<Product> product = Product::of(analysis, axis);
    if (!product || !product->isDepthwise())
      return;
    Value operand = isImage ? product->left : product->rights.front();
    if (llvm::any_of(product->loadsOf(operand), [&](const Access &load) {
          return contains(analysis.axesOf(load.op), axis) &&
                 analysis.strideOf(load, axis) != 1;
        }))
      packOperand(nest, *product, operand);
  }
}

static void unroll(NestOp nest) {
  Analysis analysis(nest);
  ReduceOp reduce = analysis.reductions.front();
  Exprs extents(analysis.extents);
  for (int64_t tap : reduce.getAxes())
    extents[tap] = 1;
  NestBuilder builder(nest, nest.getLoc(), extents);
  DType dtype = prims::dtypeOf(reduce);
  Value total;
  // A sum starts from +0, which turns a lone -0 into +0.
  if (reduce.getCombiner() == Combiner::Sum)
    total = builder.constant(
        identityOf(Combiner::Sum, dtype, nest.getContext()), dtype);
  for (int64_t step = 0; step < analysis.count(analysis.reducedAxes());
       ++step) {
    Exprs positions = builder.axes;
    int64_t rest = step;
    for (int64_t tap : llvm::reverse(reduce.getAxes())) {
      positions[tap] = rest % analysis.extents[tap].hint();
      rest /= analysis.extents[tap].hint();
    }
    Value term = inlineValue(builder, reduce.getValue(), positions);
    if (Value factor = reduce.getFactor())
      total =
          builder.apply(Function::Fma,
                        {term, inlineValue(builder, factor, positions), total});
    else
      total =
          total ? builder.apply(functionOf(reduce.getCombiner()), {total, term})
                : term;
  }
  builder.inlineBody(nest, builder.axes, [&](Operation *op, auto &) {
    return op == reduce ? std::optional(total) : std::nullopt;
  });
  nest.erase();
  collapseAxes(builder.finish());
}

/// Where many taps would each pad, convert or compute the image again, does
/// that once. A blur of 5x5 is then seven times as fast.
static void padImage(NestOp nest) {
  constexpr int64_t minReuse = 4;
  Analysis analysis(nest);
  if (analysis.reductions.size() != 1 || analysis.isOrdered())
    return;
  for (Value image : analysis.reductions.front()->getOperands()) {
    SmallVector<SlidingAxes> windows = findWindows(analysis, image);
    int64_t taps = 1, steps = 1;
    for (const SlidingAxes &window : windows) {
      taps *= analysis.extents[window.tap].hint();
      steps *= window.stride;
    }
    SmallVector<Operation *> sources = sourcesOf(image);
    const Access *load =
        llvm::find_if(analysis.accesses, [&](const Access &each) {
          return llvm::is_contained(sources, static_cast<Operation *>(each.op));
        });
    if (taps < minReuse * steps || sources.size() == 1 ||
        load == analysis.accesses.end())
      continue;
    SmallVector<int64_t> order = listOf(analysis.axesOf(image));
    llvm::sort(order, [&](int64_t a, int64_t b) {
      return std::pair(analysis.strideOf(*load, a), b) >
             std::pair(analysis.strideOf(*load, b), a);
    });
    return packImage(nest, image, windows, order);
  }
}

namespace {
struct UnrollWindows : impl::UnrollWindowsBase<UnrollWindows> {
  void runOnOperation() override {

    getOperation().walk([&](NestOp nest) {
      if (nest.getTile() || fillsConstant(nest))
        return;
      if (!hasSmallWindows(Analysis(nest)))
        return padImage(nest);
      packChannels(nest);
      unroll(nest);
    });
  }
};
} // namespace
