//===- IntegerProduct.cpp - A dot of scaled integers, in words ------------===//

#include "Integers/IntegerProduct.h"

#include "thunderc/Kernel/Calibrated.h"
#include "thunderc/Prims/Ranges.h"

#include <numeric>

using namespace thunderc;
using namespace thunderc::kernel;
using prims::axesIn;
using prims::Builder;
using prims::dtypeOf;
using prims::sizesOf;
using prims::Source;

/// With fewer channels in a group, or fewer columns, scaling the sums takes
/// longer than floats would have.
static constexpr int64_t minGroup = 16, minColumns = 8;
/// A register tile adds up a whole group at once, so a group cannot be long.
static constexpr int64_t maxGroup = 512;
/// So many activations share a scale if they get only 8 bits. An outlying one
/// then coarsens just its neighbours.
static constexpr int64_t blockOfBytes = 64;

std::optional<IntegerProduct>
IntegerProduct::of(prims::DotOp dot, unsigned weight,
                   ArrayRef<const DotInstruction *> instructions) {
  ArrayRef<Expr> sizes = sizesOf(dot.getLhs());
  IntegerProduct product;
  product.dot = dot;
  for (int64_t dim : dot.getDims()) {
    if (!sizes[dim].isConstant())
      return std::nullopt;
    product.taps *= sizes[dim].hint();
    if (sizes[dim].hint() > product.channels) {
      product.channel = dim;
      product.channels = sizes[dim].hint();
    }
  }
  if (product.channels < minGroup || prims::typeOf(dot.getLhs()).isEmpty() ||
      sizes.size() >= prims::TensorType::maxRank / 2)
    return std::nullopt;
  product.taps /= product.channels;

  Builder b(dot);
  auto right = Unfolded::of(b, dot, dot->getOperand(weight), product.channel);
  auto quantizedRight = right ? Quantized::of(right->tensor) : std::nullopt;
  if (!quantizedRight || right->isPadded())
    return std::nullopt;
  auto left =
      Unfolded::of(b, dot, dot->getOperand(1 - weight), product.channel);
  if (!left)
    return std::nullopt;
  product.left = *left;
  product.right = *right;
  product.quantizedRight = *quantizedRight;
  product.quantizedLeft = Quantized::of(left->tensor);

  AxisSet columns =
      axesIn(right->index) & ~axesIn(left->index) & ~setOf(dot.getDims());
  auto isLong = [&](int64_t axis) { return sizes[axis].hint() >= minColumns; };
  bool canQuantizeLeft = product.quantizedLeft ||
                         (dot.getQuantized() && left->hasWholeImages(dot));
  if (!canQuantizeLeft || llvm::none_of(listOf(columns), isLong) ||
      !product.findGroup())
    return std::nullopt;
  bool hasPairs = llvm::any_of(instructions, [](const DotInstruction *other) {
    return other->lhs == DType::I16;
  });
  for (const DotInstruction *candidate : instructions) {
    product.planFor(*candidate);
    if (hasPairs && product.wastesWeightBits())
      continue;
    if (product.weightFits() && product.activationsFit() && product.sumsFit())
      return product;
  }
  return std::nullopt;
}

bool IntegerProduct::findGroup() {
  // Whether a scale or a zero is the same throughout each group of this size.
  auto isUniform = [&](const Unfolded &operand, const Source &source,
                       int64_t size) {
    if (!source.tensor)
      return true;
    Exprs at = axesOf(sizesOf(operand.tensor));
    unsigned last = at.size() - 1;
    at.back() =
        Expr::axis(last + 1, channels / size) * size + Expr::axis(last, size);
    return llvm::none_of(source.index, [&](const Expr &position) {
      return llvm::any_of(
          listOf(position.substituteAxes(at).axes()), [&](int64_t dim) {
            return dim <= last && operand.isSummed(dim, dot.getDims());
          });
    });
  };
  for (widestGroup = channels; widestGroup >= minGroup;
       widestGroup = std::min(widestGroup - 1, maxGroup))
    if (channels % widestGroup == 0 &&
        isUniform(right, quantizedRight.scale, widestGroup) &&
        isUniform(right, quantizedRight.zero, widestGroup) &&
        (!quantizedLeft || isUniform(left, quantizedLeft->scale, widestGroup)))
      return true;
  return false;
}

bool IntegerProduct::wastesWeightBits() const {
  return !quantizedLeft && instruction->lhs == DType::I8 && !isNibbles;
}

bool IntegerProduct::isCalibrated() const {
  return dot->hasAttr(calibratedAttrName);
}

bool IntegerProduct::hasRowsWith(StringRef attribute) const {
  const Source &codes = quantizedRight.codes;
  auto weight = codes.tensor.getDefiningOp<prims::WeightOp>();
  Expr last = axesOf(sizesOf(right.tensor)).back();
  return weight && weight->hasAttr(attribute) && codes.index.back() == last &&
         group == channels && channels % runTerms == 0 && format.offset == 0 &&
         format.codesPerField == 1;
}

void IntegerProduct::planFor(const DotInstruction &candidate) {
  instruction = &candidate;
  int64_t terms = candidate.termsPerLane;
  group = widestGroup;
  block = channels;
  if (candidate.maxNibbleTerms != 0)
    group = std::gcd(group, int64_t{candidate.maxNibbleTerms});
  if (!quantizedLeft && candidate.lhs == DType::I8 && taps == 1)
    if (int64_t common = std::gcd(group, blockOfBytes); common >= minGroup)
      block = group = common;

  // Nibbles need an offset, which a convolution cannot have: see weightFits.
  Range codes = quantizedRight.codeRange;
  isNibbles = fitsNibble(codes) && taps == 1 && group % 8 == 0 &&
              quantizedRight.codes.tensor.getDefiningOp<prims::WeightOp>();
  DType field = candidate.rhs == DType::U8 ? DType::U8 : DType::I8;
  Range limits = prims::limitsOf(field);
  format =
      isNibbles
          ? WordFormat{terms == 4 ? DType::U8 : DType::U16, terms, 8 / terms,
                       -codes.min}
          : WordFormat{field, terms, 1,
                       codes.isWithin(limits) ? 0 : limits.min - codes.min};
}

bool IntegerProduct::weightFits() const {
  Range codes = quantizedRight.codeRange;
  if (group < minGroup || group % format.codesPerWord() != 0 ||
      codes.max - codes.min > UINT8_MAX)
    return false;
  // A convolution has no sums of activations to undo an offset or a zero with.
  if (taps != 1 &&
      (format.offset != 0 || quantizedRight.zero.tensor || group != channels))
    return false;
  if (instruction->form == DotInstruction::Runs &&
      !hasRowsWith(lightRunsAttrName))
    return false;
  return instruction->maxNibbleTerms == 0 || (isNibbles && group < channels);
}

bool IntegerProduct::activationsFit() const {
  if (quantizedLeft)
    return quantizedLeft->levelRange.isWithin(
        prims::limitsOf(instruction->lhs));
  // Floats become unsigned bytes by calibrated scales, or by a zero for each
  // row.
  return instruction->lhs != DType::U8 || isCalibrated() ||
         (taps == 1 && hasRowsWith(forBytesAttrName));
}

bool IntegerProduct::sumsFit() const {
  // A product of integers wraps around as eager's does.
  if (dtypeOf(dot->getResult(0)) == DType::I32)
    return group == channels;
  // Floats get as many bits as the sums have room for, but at least 8.
  int64_t largestLeft = quantizedLeft ? quantizedLeft->largestLevel()
                        : instruction->lhs == DType::U8 ? UINT8_MAX
                                                        : INT8_MAX;
  return static_cast<double>(largestLeft) *
             static_cast<double>(quantizedRight.largestLevel()) *
             static_cast<double>(group * taps) <=
         INT32_MAX;
}

prims::WeightOp IntegerProduct::findPlainWeight() const {
  const Source &codes = quantizedRight.codes;
  return sizesOf(codes.tensor) == sizesOf(right.tensor) &&
                 codes.index == axesOf(sizesOf(right.tensor))
             ? codes.tensor.getDefiningOp<prims::WeightOp>()
             : nullptr;
}
