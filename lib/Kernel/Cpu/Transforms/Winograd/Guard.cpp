//===- Guard.cpp - Whether Winograd's errors are harmless -----------------===//
//
// Each result of a patch gets a share of the rounding errors of all its pixels
// and taps. That is harmless only if no result has to be exact or to equal its
// neighbour, and each has terms that are about as large as the patch's largest.
// So every window needs more large pixels than a filter may have small taps.
//
// The first four nests look at the weights, and are folded at compile time.
// They give each input channel a weight, or NaN if the filters are unfit. A
// pixel's *magnitude* is the largest of its channels, each times that weight.
// Magnitudes are compared as integers, by their bits, so that NaN is the
// largest.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Transforms/Winograd/Guard.h"
#include "Builder/NestBuilder.h"
#include "Builder/Packing.h"

#include "thunderc/Kernel/ConstantBuffers.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// A pixel is large if its patch's largest is at most 2^this times as large.
static constexpr int64_t maxSpreadLog2 = 4;
/// In each window. One at a padded corner has only this many pixels.
static constexpr int64_t minLargePixels = 4;
/// A tap is small below this share of its filter's largest.
static constexpr double smallTap = 0x1p-10;
static constexpr int64_t maxSmallTaps = 2;
/// The ratio between an output's largest and smallest filter, each as a share
/// of the largest filter on its channel. Trained networks stay within about
/// half of this limit, and of that of `smallTap`.
static constexpr double maxFilterSpread = 0x1p8;
static constexpr int64_t patchesPerTask = 16;
/// Doubling an f32 adds 1 to the bits above these.
static constexpr int64_t fractionBits = 23;
/// A channel weighs this much times its largest weight, and at least 1, so that
/// no magnitude underflows.
static constexpr double weightScale = 0x1p20;
/// Within these, the transforms neither overflow nor lose digits.
static constexpr float leastWeight = 0x1p-100F, leastMagnitude = 0x1p-60F,
                       greatestMagnitude = 0x1p116F;

namespace {
/// A nest with the convolution's axes, of other extents.
struct Nest : NestBuilder {
  Nest(const Product &product, ArrayRef<Expr> extents)
      : NestBuilder(product.nest->op(), product.nest->op().getLoc(), extents) {}

  Value real(double value) { return add(b.full({}, DType::F32, value)); }
  Value integer(int64_t value) { return add(b.full({}, DType::I32, value)); }
  Value bitsOf(Value x) { return add(b.bitcast(x, DType::I32)); }
  Value combine(Function function, ArrayRef<Value> values) {
    Value all = values.front();
    for (Value value : values.drop_front())
      all = apply(function, {all, value});
    return all;
  }
  /// Ends the nest by storing a value to a new buffer over the `kept` axes.
  Placed finishWith(Value value, AxisSet kept) {
    Placed placed = allocateOver(nest, prims::dtypeOf(value), listOf(kept));
    store(value, placed.buffer, {placed.index});
    nest = collapseAxes(finish());
    return placed;
  }
  Placed finishConstant(Value value, AxisSet kept) {
    Placed placed = finishWith(value, kept);
    markIfConstant(nest);
    return placed;
  }
  Value loadFrom(const Placed &placed, ArrayRef<Expr> positions) {
    return load(placed.buffer, {placed.index.substituteAxes(positions)});
  }
};

class Guard {
public:
  Guard(const Product &product, ArrayRef<SlidingAxes> windows);

  Placed measureFilters() const;
  Placed largestByChannel(const Placed &filters, bool asWeight) const;
  Placed compareFilters(const Placed &filters) const;
  Placed measurePixels(const Placed &channelWeights) const;
  Value comparePixels(const Placed &magnitudes, int64_t side) const;

private:
  /// The convolution's extents, with 1 for the other axes.
  Exprs extentsOf(AxisSet axes) const;

  const Product &product;
  ArrayRef<SlidingAxes> windows;
  AxisSet groups, pixels, outputs, taps, channels;
};
} // namespace

Guard::Guard(const Product &product, ArrayRef<SlidingAxes> windows)
    : product(product), windows(windows), groups(setOf(product.outer)),
      pixels(setOf(product.rows)), outputs(only(product.axis)),
      taps(only(windows[0].tap) | only(windows[1].tap)),
      channels(setOf(product.terms) & ~taps) {}

Exprs Guard::extentsOf(AxisSet axes) const {
  Exprs extents(product.nest->extents);
  for (int64_t axis : listOf(product.nest->allAxes() & ~axes))
    extents[axis] = 1;
  return extents;
}

/// The largest tap of each 3x3 filter, or NaN if the filter is unfit. It is if
/// it has too many small taps, or if eager's result could be exact: it has a
/// zero, taps of one size, or no *long* tap, which is neither whole nor a bf16.
Placed Guard::measureFilters() const {
  Nest n(product, extentsOf(groups | outputs | channels | taps));
  Value tap =
      n.apply(Function::Abs, inlineValue(n, product.rights.front(), n.axes));
  Value isLong = n.apply(
      Function::And,
      {n.apply(Function::Ne,
               {tap, n.convert(n.convert(tap, DType::BF16), DType::F32)}),
       n.apply(Function::Ne, {tap, n.apply(Function::Trunc, tap)})});
  auto over = [&](Combiner combiner, Value value) {
    return n.reduce(combiner, value, nullptr, taps);
  };
  Value largest = over(Combiner::Max, tap), least = over(Combiner::Min, tap);
  Value largestLong =
      over(Combiner::Max, n.apply(Function::Where, {isLong, tap, n.real(0)}));
  Value isSmall = n.apply(
      Function::Lt, {tap, n.apply(Function::Mul, {largest, n.real(smallTap)})});
  Value numSmall = over(Combiner::Sum, n.convert(isSmall, DType::F32));
  Value isFit =
      n.combine(Function::And,
                {n.apply(Function::Gt, {least, n.real(0)}),
                 n.apply(Function::Le, {numSmall, n.real(maxSmallTaps)}),
                 n.apply(Function::Lt, {least, largest}),
                 n.apply(Function::Gt, {largestLong, n.real(leastWeight)})});
  return n.finishConstant(
      n.apply(Function::Where, {isFit, largest, n.real(NAN)}),
      groups | outputs | channels);
}

/// For each input channel, the largest of its filters. With `asWeight`, that is
/// scaled as `weightScale` says.
Placed Guard::largestByChannel(const Placed &filters, bool asWeight) const {
  Nest n(product, extentsOf(groups | outputs | channels));
  Value largest =
      n.reduce(Combiner::Max, n.loadFrom(filters, n.axes), nullptr, outputs);
  if (asWeight)
    largest = n.apply(
        Function::Maximum,
        {n.apply(Function::Mul, {largest, n.real(weightScale)}), n.real(1)});
  return n.finishConstant(largest, groups | channels);
}

/// Turns an output's filters into NaN if it all but ignores some channel. That
/// channel could make a pixel large, and yet add nothing to the output.
Placed Guard::compareFilters(const Placed &filters) const {
  Placed top = largestByChannel(filters, /*asWeight=*/false);
  Nest n(product, extentsOf(groups | outputs | channels));
  Value own = n.loadFrom(filters, n.axes);
  Value share = n.apply(Function::Div, {own, n.loadFrom(top, n.axes)});
  Value least = n.reduce(Combiner::Min, share, nullptr, channels);
  Value isEven = n.apply(
      Function::Lt, {n.reduce(Combiner::Max, share, nullptr, channels),
                     n.apply(Function::Mul, {least, n.real(maxFilterSpread)})});
  return n.finishConstant(n.apply(Function::Where, {isEven, own, n.real(NAN)}),
                          groups | outputs | channels);
}

/// The magnitude of each pixel of the padded image.
Placed Guard::measurePixels(const Placed &channelWeights) const {
  Exprs extents = extentsOf(groups | pixels | channels);
  for (const SlidingAxes &window : windows)
    extents[window.place] = window.span(product.nest->extents);
  Nest n(product, extents);
  Exprs positions = n.axes;
  for (const SlidingAxes &window : windows)
    window.moveTo(n.axes[window.place], positions);
  Value weighed =
      n.apply(Function::Mul, {inlineValue(n, product.left, positions),
                              n.loadFrom(channelWeights, n.axes)});
  return n.finishWith(n.reduce(Combiner::Max,
                               n.bitsOf(n.apply(Function::Abs, weighed)),
                               nullptr, channels),
                      groups | pixels);
}

/// Whether each patch is all zeros, or within range and good in every window.
Value Guard::comparePixels(const Placed &magnitudes, int64_t side) const {
  ArrayRef<Expr> old = product.nest->extents;
  Exprs extents = extentsOf(groups | pixels);
  for (const SlidingAxes &window : windows)
    extents[window.place] = ceilDiv(old[window.place], side);
  Nest n(product, extents);
  // Combines a value from each window's magnitudes, which come row by row. The
  // builder shares equal values among the windows.
  auto overWindows = [&](Function function,
                         function_ref<Value(ArrayRef<Value>)> ofWindow) {
    SmallVector<Value> all;
    for (int64_t k : llvm::seq(side * side)) {
      Exprs positions = n.axes, firsts;
      for (auto [window, offset] :
           llvm::zip_equal(windows, std::array{k / side, k % side}))
        firsts.push_back(n.axes[window.place] * side + offset);
      Value own = ofWindow(llvm::map_to_vector(llvm::seq(9), [&](int64_t tap) {
        positions[windows[0].place] = firsts[0] + tap / 3;
        positions[windows[1].place] = firsts[1] + tap % 3;
        return n.loadFrom(magnitudes, positions);
      }));
      // The first window stands in for those past the image.
      for (auto [window, first] : llvm::zip_equal(windows, firsts))
        if (k != 0)
          own = n.apply(Function::Where,
                        {n.nonNegative({old[window.place] - 1 - first}), own,
                         all.front()});
      all.push_back(own);
    }
    return n.combine(function, all);
  };
  auto byRows = [&](Function function, ArrayRef<Value> window) {
    return n.combine(function, {n.combine(function, window.slice(0, 3)),
                                n.combine(function, window.slice(3, 3)),
                                n.combine(function, window.slice(6, 3))});
  };
  Value largest = overWindows(Function::Maximum, [&](ArrayRef<Value> window) {
    return byRows(Function::Maximum, window);
  });
  Value large = n.apply(Function::Sub,
                        {largest, n.integer(maxSpreadLog2 << fractionBits)});
  Value areGood = overWindows(Function::And, [&](ArrayRef<Value> window) {
    auto counts = llvm::map_to_vector(window, [&](Value pixel) {
      return n.convert(n.apply(Function::Ge, {pixel, large}), DType::I32);
    });
    // In a flat region, eager's results tie, and a maximum's index shows that.
    auto variesBy = [&](size_t step) {
      return n.apply(Function::Or,
                     {n.apply(Function::Ne, {window[4 - step], window[4]}),
                      n.apply(Function::Ne, {window[4], window[4 + step]})});
    };
    return n.combine(Function::And,
                     {n.apply(Function::Ge, {byRows(Function::Add, counts),
                                             n.integer(minLargePixels)}),
                      variesBy(1), variesBy(3)});
  });
  auto compare = [&](Function function, float bound) {
    return n.apply(function,
                   {largest, n.integer(std::bit_cast<int32_t>(bound))});
  };
  Value isEven = n.combine(Function::And,
                           {compare(Function::Gt, leastMagnitude),
                            compare(Function::Lt, greatestMagnitude), areGood});
  Value isFit = n.apply(Function::Or, {isEven, compare(Function::Eq, 0)});
  AxisSet patches = 0;
  for (const Expr &axis : n.axes)
    patches |= axis.axes();
  Placed verdicts = n.finishWith(n.convert(isFit, DType::I32), patches);
  // This nest takes so little time that vectors would only lengthen the code.
  if (patches != 0)
    n.nest.setScheduleAttr(CpuPointwiseAttr::get(
        n.nest.getContext(), std::ssize(n.nest.getExtents()) - 1, /*lanes=*/1,
        patchesPerTask, CacheLevel::None, /*parallel_from=*/1));

  Nest all(product, extents);
  Value least = all.reduce(Combiner::Min, all.loadFrom(verdicts, all.axes),
                           nullptr, patches);
  return all.finishWith(all.convert(least, DType::Bool), 0).buffer;
}

Value winograd::addGuard(const Product &product, ArrayRef<SlidingAxes> windows,
                         int64_t side) {
  Guard guard(product, windows);
  Placed filters = guard.compareFilters(guard.measureFilters());
  Placed channelWeights = guard.largestByChannel(filters, /*asWeight=*/true);
  return guard.comparePixels(guard.measurePixels(channelWeights), side);
}
