//===- Scales.cpp - Applying the scales of a product's sums ---------------===//

#include "Integers/Scales.h"
#include "Integers/Elementwise.h"
#include "Integers/Unfolded.h"

using namespace thunderc;
using namespace thunderc::kernel;
using namespace thunderc::prims;
using enum Function;

/// The power of 2 below the largest magnitude over the dimensions from `first`
/// on. It is at least the smallest normal number.
static Value findUnit(Builder &b, Value x, int64_t first) {
  constexpr int64_t exponentBits = 0x7f800000;
  Value largest =
      b.reduce(Combiner::Max, b.elementwise(Abs, x),
               llvm::to_vector(llvm::seq(first, std::ssize(sizesOf(x)))));
  Value power = b.bitcast(
      withNumber(b, And, b.bitcast(largest, DType::I32), exponentBits),
      DType::F32);
  return withNumber(b, Maximum, power, std::numeric_limits<float>::min());
}

void Scales::add(Value scale) {
  Exprs shape(sizesOf(scale));
  Source view = Source::of(scale, axesOf(shape));
  AxisSet used = axesIn(view.index);
  if (used >> sizes.size() == 0)
    return ofTotal.push_back(b.reindex(view.tensor, sizes, view.index));

  // So that the sum over the groups cannot overflow early, a power of 2 is
  // taken out of their scales, and applied to the total instead.
  if (areGiven) {
    for (auto [axis, size] : llvm::enumerate(shape))
      if (!contains(used, static_cast<int64_t>(axis)))
        size = 1;
    Value own = b.reindex(view.tensor, shape, view.index);
    Value unit = findUnit(b, own, std::ssize(sizes));
    Exprs kept = axesOf(ArrayRef(shape).take_front(sizes.size()));
    ofTotal.push_back(b.broadcast(unit, sizes));
    Value inverse = b.reindex(b.elementwise(Reciprocal, unit), shape, kept);
    scale = b.broadcast(b.elementwise(Mul, {own, inverse}), sizesOf(scale));
  }
  ofGroups = ofGroups ? b.elementwise(Mul, {ofGroups, scale}) : scale;
}

Value Scales::applyTo(Value total) const {
  if (ofTotal.empty())
    return total;
  Value last = ofTotal.back();
  if (ofTotal.size() == 2 && areGiven) {
    // The smaller first. The two scales' own product may be out of range.
    Value first = ofTotal.front();
    Value isSmaller = b.elementwise(
        Lt, {b.elementwise(Abs, first), b.elementwise(Abs, last)});
    total = b.elementwise(
        Mul, {total, b.elementwise(Where, {isSmaller, first, last})});
    last = b.elementwise(Where, {isSmaller, last, first});
  } else if (ofTotal.size() == 2) {
    last = b.elementwise(Mul, ofTotal);
  }
  total = b.elementwise(Mul, {total, last});
  // Eager's sum starts from +0, so a negative scale must not give -0.
  return withNumber(b, Add, total, 0.0);
}

void kernel::checkScale(Builder &b, Value scale, int64_t largestLevel) {
  // Quantized::of has turned away the literals that could overflow.
  if (scale.getDefiningOp<FullOp>())
    return;
  Value largest = withNumber(b, Mul, scale, static_cast<double>(largestLevel));
  b.check(withNumber(b, Ne, b.elementwise(Abs, largest),
                     std::numeric_limits<double>::infinity()),
          FailureKind::Assertion,
          "a quantised operand of a product has a scale so large that its "
          "values can overflow float32");
}

Value kernel::narrowScale(Builder &b, Value scale) {
  if (prims::dtypeOf(scale) != DType::F64)
    return scale;
  Value narrow = b.convert(scale, DType::F32);
  Value error = b.elementwise(Sub, {b.convert(narrow, DType::F64), scale});
  Value isLost = b.elementwise(
      Gt, {b.elementwise(Abs, error),
           withNumber(b, Mul, b.elementwise(Abs, scale), 0x1p-23)});
  b.check(withNumber(b, Eq, b.convert(isLost, DType::I32), 0),
          FailureKind::Assertion,
          "a quantised operand of a product has a float64 scale outside the "
          "range of float32");
  return narrow;
}
