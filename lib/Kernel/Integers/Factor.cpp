//===- Factor.cpp - A dot's operand, as scaled integers -------------------===//

#include "Integers/Factor.h"

#include "thunderc/Kernel/Product.h"
#include "thunderc/Prims/Ranges.h"

using namespace thunderc;
using namespace thunderc::kernel;
using namespace thunderc::prims;

static bool uses(ArrayRef<Expr> index, int64_t axis) {
  return llvm::any_of(index, [&](const Expr &e) { return e.usesAxis(axis); });
}

/// A dimension for each axis that the operand changes along.
static Unfolded asMatrix(Builder &b, const Source &source, ArrayRef<Expr> sizes,
                         int64_t channel) {
  auto order = llvm::filter_to_vector(
      llvm::seq<int64_t>(std::ssize(sizes)), [&](int64_t axis) {
        return axis != channel && uses(source.index, axis);
      });
  order.push_back(channel);
  Exprs shape, positions(sizes.size()), index;
  for (int64_t axis : order) {
    positions[axis] = Expr::axis(shape.size(), sizes[axis]);
    shape.push_back(sizes[axis]);
    index.push_back(Expr::axis(axis, sizes[axis]));
  }
  auto at = llvm::map_to_vector(
      source.index, [&](const Expr &e) { return e.substituteAxes(positions); });
  return {b.reindex(source.tensor, shape, at), Exprs(shape.size()),
          Exprs(shape.size()), index};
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
  if (!uses(source.index, channel))
    return std::nullopt;
  bool hasWindows = llvm::any_of(source.index, [&](const Expr &e) {
    AxisSet taps = e.axes() & setOf(dot.getDims());
    return taps != 0 && taps != e.axes();
  });
  if (hasWindows)
    if (std::optional<Unfolded> image = asImage(b, source, axes[channel]))
      return image;
  Unfolded matrix = asMatrix(b, source, sizes, channel);
  // Otherwise it would be a copy of every window.
  if (hasWindows && typeOf(matrix.tensor).getNumElements().hint() >
                        typeOf(source.tensor).getNumElements().hint())
    return std::nullopt;
  return matrix;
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

/// Whole numbers up to this are exact in f32, and so are their differences.
static constexpr Range exact{-(1 << 22), 1 << 22};

/// Goes back through views, and through casts that keep every integer.
static Source beforeCasts(Value tensor, ArrayRef<Expr> index) {
  Source source = Source::of(tensor, index);
  auto cast = source.tensor.getDefiningOp<ConvertOp>();
  if (!cast || !is(dtypeOf(cast.getInput()), Integers))
    return source;
  DType to = dtypeOf(cast);
  Source before = beforeCasts(cast.getInput(), source.index);
  // A difference of integers has no bounds of its own, and f32 has no others.
  bool isWide = info(to).bytes >= 4 && info(to).isSigned;
  return isWide || (is(to, Integers) &&
                    rangeOf(before.tensor).isWithin(limitsOf(to)))
             ? before
             : source;
}

static std::optional<Range> smallRangeOf(const Source &source) {
  std::optional<Range> range;
  if (is(dtypeOf(source.tensor), Integers))
    range = rangeOf(source.tensor);
  return range && range->isWithin(exact) ? range : std::nullopt;
}

static SmallVector<Source, 2> operandsOf(const Source &x, Function function) {
  auto op = x.tensor.getDefiningOp<ElementwiseOp>();
  if (!op || op.getFunction() != function)
    return {};
  return llvm::map_to_vector<2>(op->getOperands(), [&](Value operand) {
    Source source = Source::of(operand, x.index);
    // A constant changes along no axis.
    if (source.tensor.getDefiningOp<FullOp>())
      source.index = Exprs(source.index.size());
    return source;
  });
}

/// codes, or codes - zero
static std::optional<Quantized> asLevels(const Source &levels) {
  Quantized found{.codes = beforeCasts(levels.tensor, levels.index)};
  DType dtype = dtypeOf(found.codes.tensor);
  std::optional<Range> ofZero = Range{0, 0};
  if (auto terms = operandsOf(found.codes, Function::Sub);
      !terms.empty() && info(dtype).bytes >= 4 && info(dtype).isSigned) {
    found.codes = beforeCasts(terms[0].tensor, terms[0].index);
    found.zero = beforeCasts(terms[1].tensor, terms[1].index);
    ofZero = isZero(found.zero.tensor) ? ofZero : smallRangeOf(found.zero);
  }
  std::optional<Range> ofCodes = smallRangeOf(found.codes);
  if (!ofCodes || !ofZero)
    return std::nullopt;
  if (*ofZero == Range{0, 0})
    found.zero = {};
  found.codeRange = *ofCodes;
  found.range = {ofCodes->min - ofZero->max, ofCodes->max - ofZero->min};
  return found;
}

/// Whether it is a literal by which a code itself could overflow or lose bits.
static bool isExtreme(Value scale) {
  auto full = scale.getDefiningOp<FullOp>();
  double size =
      full ? std::abs(cast<mlir::FloatAttr>(full.getValue()).getValueAsDouble())
           : 1;
  return !(size >= 0x1p-100 && size <= 0x1p100);
}

std::optional<Quantized> Quantized::of(Value tensor) {
  Source whole = Source::of(tensor, axesOf(sizesOf(tensor)));
  auto factors = operandsOf(whole, Function::Mul);
  if (factors.empty() || !is(dtypeOf(tensor), Floats))
    return asLevels(whole);
  for (int side : {0, 1})
    if (std::optional<Quantized> found = asLevels(factors[side]);
        found && !isExtreme(factors[1 - side].tensor)) {
      found->scale = factors[1 - side];
      return found;
    }
  return std::nullopt;
}
