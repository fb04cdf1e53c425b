//===- Unfolded.cpp - A dot's operand, without its views ------------------===//

#include "Integers/Unfolded.h"

#include "thunderc/Kernel/Product.h"

using namespace thunderc;
using namespace thunderc::kernel;
using namespace thunderc::prims;

/// A dimension for each axis that the operand changes along.
static Unfolded asMatrix(Builder &b, const Source &source, ArrayRef<Expr> sizes,
                         int64_t channel) {
  auto order = llvm::filter_to_vector(
      llvm::seq<int64_t>(std::ssize(sizes)), [&](int64_t axis) {
        return axis != channel && contains(axesIn(source.index), axis);
      });
  order.push_back(channel);
  Exprs shape, positions(sizes.size()), index;
  for (int64_t axis : order) {
    positions[axis] = Expr::axis(shape.size(), sizes[axis]);
    shape.push_back(sizes[axis]);
    index.push_back(Expr::axis(axis, sizes[axis]));
  }
  return {b.reindex(source.tensor, shape, compose(source.index, positions)),
          Exprs(shape.size()), Exprs(shape.size()), index};
}

/// The tensor that the windows slide over.
static std::optional<Unfolded> asImage(Builder &b, const Source &source,
                                       const Expr &channel) {
  size_t rank = source.index.size();
  Unfolded image{source.tensor, Exprs(rank), Exprs(rank), source.index};
  if (auto pad = source.tensor.getDefiningOp<PadOp>();
      pad && isZero(pad.getValue()) &&
      llvm::all_of(pad.getInterior(), [](auto &gap) { return gap == 0; }))
    image = {pad.getInput(), Exprs(pad.getLow()), Exprs(pad.getHigh()),
             source.index};
  size_t dim = llvm::find(image.index, channel) - image.index.begin();
  if (dim == rank || image.low[dim] != 0 || image.high[dim] != 0 ||
      sizesOf(image.tensor)[dim] != channel.asAtom()->extent() ||
      llvm::count_if(image.index, [&](const Expr &e) {
        return (e.axes() & channel.axes()) != 0;
      }) != 1)
    return std::nullopt;
  auto order = llvm::to_vector(llvm::seq<int64_t>(static_cast<int64_t>(rank)));
  auto moveLast = [&](auto &list) {
    std::rotate(list.begin() + dim, list.begin() + dim + 1, list.end());
  };
  moveLast(order), moveLast(image.low), moveLast(image.high);
  moveLast(image.index);
  image.tensor = b.transpose(image.tensor, order);
  return image;
}

std::optional<Unfolded> Unfolded::of(Builder &b, DotOp dot, Value operand,
                                     int64_t channel) {
  ArrayRef<Expr> sizes = sizesOf(operand);
  Exprs axes = axesOf(sizes);
  Source source = Source::of(operand, axes);
  if (!contains(axesIn(source.index), channel))
    return std::nullopt;
  bool hasWindows = llvm::any_of(source.index, [&](const Expr &e) {
    AxisSet taps = e.axes() & setOf(dot.getDims());
    return taps != 0 && taps != e.axes();
  });
  if (hasWindows)
    if (std::optional<Unfolded> image = asImage(b, source, axes[channel]))
      return image;
  Unfolded matrix = asMatrix(b, source, sizes, channel);
  // A matrix that is larger than its source holds a copy of every window.
  if (hasWindows && typeOf(matrix.tensor).getNumElements().hint() >
                        typeOf(source.tensor).getNumElements().hint())
    return std::nullopt;
  return matrix;
}

bool Unfolded::isPadded() const {
  return llvm::any_of(llvm::concat<const Expr>(low, high),
                      [](const Expr &amount) { return amount != 0; });
}

bool Unfolded::isSummed(size_t dim, ArrayRef<int64_t> summed) const {
  return (index[dim].axes() & setOf(summed)) != 0;
}

bool Unfolded::hasWholeImages(DotOp dot) const {
  ArrayRef<Expr> extents = sizesOf(dot.getLhs());
  for (auto [dim, position] : llvm::enumerate(index)) {
    if (!isSummed(dim, dot.getDims())) {
      if (low[dim] != 0 || high[dim] != 0)
        return false;
      continue;
    }
    AxisSet places = position.axes() & ~setOf(dot.getDims());
    Exprs first(extents.size()), last(extents.size());
    Expr origin = position.substituteAxes(first), stride = 1;
    for (int64_t axis : listOf(position.axes())) {
      Exprs next(extents.size());
      next[axis] = 1;
      Expr step = position.substituteAxes(next) - origin;
      (provablyLess(step, 0) ? first : last)[axis] = extents[axis] - 1;
      if (places == setOf(axis))
        stride = step;
    }
    // The last window may stop short of the edge, by less than a stride.
    if (llvm::popcount(places) > 1 ||
        !provablyLessEqual(position.substituteAxes(first), low[dim]) ||
        !provablyLessEqual(low[dim] + sizesOf(tensor)[dim],
                           position.substituteAxes(last) + stride))
      return false;
  }
  return true;
}
