//===- PackFactors.cpp - A product's factors, ready for tensor cores ------===//

#include "Analysis/Windows.h"
#include "Builder/NestBuilder.h"
#include "Builder/Packing.h"
#include "Gpu/Schedules/Planners.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Product.h"
#include "thunderc/Kernel/TensorProduct.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_PACKFACTORS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

namespace {
/// The terms of a copy. The last `run` of them are contiguous, and are padded
/// together to whole chunks.
struct TermOrder {
  SmallVector<int64_t> axes;
  size_t run = 1;
};
} // namespace

/// Channels go innermost, so that an image is copied and not its windows. If
/// they would fill their chunks badly, as three colours do, taps join them.
static TermOrder chooseOrder(const TensorProduct &product) {
  TermOrder order{product.terms};
  if (llvm::any_of(product.factors,
                   [&](auto &factor) { return product.isReady(factor); }))
    return order;
  AxisSet taps = 0;
  for (const Factor &factor : product.factors)
    for (const SlidingAxes &window : findWindows(*product.nest, factor.operand))
      taps |= only(window.tap);
  order.axes = listOf(taps);
  for (int64_t axis : product.terms)
    if (!contains(taps, axis))
      order.axes.push_back(axis);
  auto isWasteful = [&] {
    int64_t terms =
        product.sizeOf(ArrayRef(order.axes).take_back(order.run)).hint();
    return llvm::alignTo(terms, product.termsPerChunk()) * 4 > terms * 5ULL;
  };
  while (order.run < order.axes.size() && isWasteful())
    ++order.run;
  return order;
}

/// Leaves dead ops in the nest.
static void packFactor(NestOp nest, const TensorProduct &product,
                       const Factor &factor, const TermOrder &terms) {
  const Analysis &analysis = *product.nest;
  SmallVector<int64_t> order;
  for (int64_t axis : llvm::concat<const int64_t>(product.batch, product.rows,
                                                  product.columns))
    if (contains(analysis.axesOf(factor.operand), axis))
      order.push_back(axis);
  llvm::append_range(order, terms.axes);
  SmallVector<SlidingAxes> windows = findWindows(analysis, factor.operand);
  llvm::erase_if(windows, [&](const SlidingAxes &window) {
    return llvm::is_contained(ArrayRef(order).take_back(terms.run), window.tap);
  });

  // The padding is copied too, in the narrow dtype.
  prims::Builder b(factor.operand.getLoc(),
                   factor.operand.getDefiningOp()->getNextNode());
  Value narrow = factor.conditions.empty()
                     ? factor.narrow
                     : b.convert(factor.operand, product.kind->factor);
  Value copy =
      copyImage(nest, narrow, windows, order,
                {.run = terms.run, .multiple = product.termsPerChunk()});
  for (ReduceOp dot : analysis.reductions)
    dot->replaceUsesOfWith(factor.operand, b.convert(copy, product.kind->sum));
}

/// cuBLAS takes a matrix in either order, and at any alignment.
static bool sparesCopies(const TensorProduct &product) {
  bool needsCopy = false;
  for (const Factor &factor : product.factors) {
    auto load = factor.narrow.getDefiningOp<LoadOp>();
    if (!load || !load.getPositions().empty() || !factor.conditions.empty() ||
        !findWindows(*product.nest, factor.operand).empty())
      return false;
    needsCopy |=
        !product.isReady(factor) && !isConstantBuffer(load.getBuffer());
  }
  return needsCopy && product.terms.size() == 1 &&
         is(product.kind->factor, Floats);
}

/// Packs the chosen factors unless they are ready. Returns the nest then.
static NestOp packFactors(NestOp nest, GpuAttr gpu,
                          function_ref<bool(const Factor &)> isChosen) {
  Analysis analysis(nest);
  TensorProduct product = *TensorProduct::of(analysis, gpu);
  TermOrder terms = chooseOrder(product);
  for (const Factor &factor :
       llvm::filter_to_vector(product.factors, [&](const Factor &each) {
         return isChosen(each) && !product.isReady(each);
       }))
    packFactor(nest, product, factor, terms);
  eraseDeadOps(*nest.getBody());
  return collapseAxes(nest);
}

namespace {
struct PackFactors : impl::PackFactorsBase<PackFactors> {
  void runOnOperation() override {
    GpuAttr gpu = gpuOf(getOperation());

    getOperation().walk([&](NestOp nest) {
      Analysis analysis(nest);
      std::optional<TensorProduct> product = TensorProduct::of(analysis, gpu);
      if (!product || fillsConstant(nest) || findFewRows(analysis, gpu) != 0 ||
          sparesCopies(*product))
        return;
      // Once the weights lie as the other factor does, the terms may collapse
      // into runs for which that is ready.
      nest = packFactors(nest, gpu, [&](const Factor &factor) {
        auto load = factor.narrow.getDefiningOp<LoadOp>();
        return load && isConstantBuffer(load.getBuffer());
      });
      packFactors(nest, gpu, [](const Factor &) { return true; });
    });
  }
};
} // namespace
