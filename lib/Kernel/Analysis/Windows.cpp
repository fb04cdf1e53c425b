//===- Windows.cpp - Axes that slide over one another ---------------------===//

#include "Analysis/Windows.h"

#include "thunderc/Kernel/Product.h"

#include <numeric>

using namespace thunderc;
using namespace thunderc::kernel;

/// Keeps the search in moveTo short.
static constexpr int64_t largestStride = 1 << 12;

Expr SlidingAxes::coordinate(ArrayRef<Expr> extents) const {
  return Expr::axis(place, extents[place]) * stride +
         Expr::axis(tap, extents[tap]) * dilation;
}

Expr SlidingAxes::span(ArrayRef<Expr> extents) const {
  return (extents[place] - 1) * stride + (extents[tap] - 1) * dilation + 1;
}

void SlidingAxes::moveTo(const Expr &coordinate,
                         llvm::MutableArrayRef<Expr> positions) const {
  // The two are coprime, so some multiples of them add up to 1.
  int64_t taps = 0;
  while ((1 - taps * dilation) % stride != 0)
    ++taps;
  positions[tap] = coordinate * taps;
  positions[place] = coordinate * ((1 - taps * dilation) / stride);
}

/// Guesses from some sum that has both axes.
static std::optional<SlidingAxes> guess(ArrayRef<Expr> indices, int64_t place,
                                        int64_t tap) {
  std::optional<SlidingAxes> window;
  auto tryOn = [&](const Expr &sum) {
    int64_t stride = std::abs(sum.strideOf(place).value_or(0).hint());
    int64_t dilation = std::abs(sum.strideOf(tap).value_or(0).hint());
    int64_t common = std::gcd(stride, dilation);
    if (!window && stride > 0 && dilation > 0 &&
        stride / common <= largestStride)
      window = {place, tap, stride / common, dilation / common};
  };
  for (const Expr &index : indices) {
    tryOn(index);
    index.walk([&](const Atom &atom) {
      tryOn(atom.lhs);
      tryOn(atom.rhs);
    });
  }
  return window;
}

static bool holdsFor(const SlidingAxes &window, ArrayRef<Expr> indices,
                     ArrayRef<Expr> extents) {
  Exprs there = axesOf(extents), back = there;
  window.moveTo(Expr::axis(extents.size(), window.span(extents)), there);
  back.push_back(window.coordinate(extents));
  return llvm::all_of(indices, [&](const Expr &index) {
    return index.substituteAxes(there).substituteAxes(back) == index;
  });
}

SmallVector<SlidingAxes> kernel::findWindows(const Analysis &nest,
                                             Value value) {
  Exprs indices;
  for (Operation *op : sourcesOf(value))
    if (auto indexed = dyn_cast<IndexedOp>(op))
      indices.push_back(indexed.getIndex());

  SmallVector<SlidingAxes> windows;
  AxisSet places = nest.axesOf(value) & ~nest.reducedAxes();
  for (int64_t tap : listOf(nest.axesOf(value) & nest.reducedAxes())) {
    std::optional<SlidingAxes> best;
    double minShare = 1;
    for (int64_t place : listOf(places)) {
      std::optional<SlidingAxes> window = guess(indices, place, tap);
      if (!window)
        continue;
      double share = static_cast<double>(window->span(nest.extents).hint()) /
                     static_cast<double>(nest.count(only(place) | only(tap)));
      if (share < minShare && holdsFor(*window, indices, nest.extents))
        std::tie(best, minShare) = std::pair(window, share);
    }
    if (best)
      places &= ~only(windows.emplace_back(*best).place);
  }
  llvm::sort(windows, [](auto &a, auto &b) { return a.place < b.place; });
  return windows;
}
