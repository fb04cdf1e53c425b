//===- IntegerProduct.cpp - A dot of scaled integers, in words ------------===//

#include "Integers/IntegerProduct.h"
#include "Integers/Activations.h"
#include "Integers/Scales.h"

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Kernel/Calibrated.h"
#include "thunderc/Prims/Ranges.h"
#include "thunderc/Prims/Words.h"

#include <numeric>

using namespace thunderc;
using namespace thunderc::kernel;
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

static int64_t magnitudeOf(Range range) {
  return std::max({-range.min, range.max, int64_t{1}});
}

static AxisSet axesIn(ArrayRef<Expr> index) {
  AxisSet axes = 0;
  for (const Expr &position : index)
    axes |= position.axes();
  return axes;
}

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
    if (sizes[dim].hint() > product.channels)
      std::tie(product.channel, product.channels) =
          std::pair(dim, sizes[dim].hint());
  }
  if (product.channels < minGroup || prims::typeOf(dot.getLhs()).isEmpty() ||
      sizes.size() >= prims::TensorType::maxRank / 2)
    return std::nullopt;
  product.taps /= product.channels;

  Builder b(dot);
  auto right = Unfolded::of(b, dot, dot->getOperand(weight), product.channel);
  auto ofRight = right ? Quantized::of(right->tensor) : std::nullopt;
  if (!ofRight || !llvm::all_equal(right->low) || right->low != right->high ||
      right->low.back() != 0)
    return std::nullopt;
  auto left =
      Unfolded::of(b, dot, dot->getOperand(1 - weight), product.channel);
  if (!left)
    return std::nullopt;
  product.left = *left;
  product.right = *right;
  product.ofRight = *ofRight;
  product.ofLeft = Quantized::of(left->tensor);

  AxisSet columns =
      axesIn(right->index) & ~axesIn(left->index) & ~setOf(dot.getDims());
  if ((!product.ofLeft && !(dot.getQuantized() && left->hasWholeImages(dot))) ||
      llvm::none_of(
          listOf(columns),
          [&](int64_t axis) { return sizes[axis].hint() >= minColumns; }) ||
      !product.findGroup() ||
      llvm::none_of(instructions, [&](const DotInstruction *candidate) {
        product.planFor(*candidate);
        return product.weightFits() && product.activationsFit() &&
               product.sumsFit();
      }))
    return std::nullopt;
  return product;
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
        isUniform(right, ofRight.scale, widestGroup) &&
        isUniform(right, ofRight.zero, widestGroup) &&
        (!ofLeft || isUniform(left, ofLeft->scale, widestGroup)))
      return true;
  return false;
}

bool IntegerProduct::isCalibrated() const {
  return dot->hasAttr(calibratedAttrName);
}

bool IntegerProduct::hasLightRuns() const {
  const Source &codes = ofRight.codes;
  auto weight = codes.tensor.getDefiningOp<prims::WeightOp>();
  Expr last = axesOf(sizesOf(right.tensor)).back();
  return weight && weight->hasAttr(lightRunsAttrName) &&
         codes.index.back() == last && group == channels &&
         channels % runTerms == 0 && format.offset == 0 && format.folds == 1;
}

void IntegerProduct::planFor(const DotInstruction &candidate) {
  instruction = &candidate;
  int64_t terms = candidate.termsPerLane;
  group = widestGroup;
  block = channels;
  if (candidate.maxNibbleTerms != 0)
    group = std::gcd(group, int64_t{candidate.maxNibbleTerms});
  if (!ofLeft && candidate.lhs == DType::I8 && taps == 1)
    if (int64_t common = std::gcd(group, blockOfBytes); common >= minGroup)
      block = group = common;

  // An offset is undone by the sums of the activations, which windows lack.
  Range codes = ofRight.codeRange;
  int64_t folds = 8 / terms;
  isNibbles = fitsNibble(codes) && taps == 1 && group % 8 == 0 &&
              ofRight.codes.tensor.getDefiningOp<prims::WeightOp>();
  DType field = candidate.rhs == DType::U8 ? DType::U8 : DType::I8;
  Range limits = prims::limitsOf(field);
  format =
      isNibbles
          ? WordFormat{terms == 4 ? DType::U8 : DType::U16, terms, folds,
                       -codes.min}
          : WordFormat{field, terms, 1,
                       codes.isWithin(limits) ? 0 : limits.min - codes.min};
}

bool IntegerProduct::weightFits() const {
  Range codes = ofRight.codeRange;
  if (group < minGroup || group % format.codesPerWord() != 0 ||
      codes.max - codes.min > UINT8_MAX)
    return false;
  // A convolution has no sums of activations to undo an offset or a zero with.
  if (taps != 1 &&
      (format.offset != 0 || ofRight.zero.tensor || group != channels))
    return false;
  if (instruction->form == DotInstruction::Runs && !hasLightRuns())
    return false;
  return instruction->maxNibbleTerms == 0 || (isNibbles && group < channels);
}

bool IntegerProduct::activationsFit() const {
  if (ofLeft)
    return ofLeft->range.isWithin(prims::limitsOf(instruction->lhs));
  // Floats become unsigned bytes by calibrated scales, or by a zero for each
  // row.
  return instruction->lhs != DType::U8 || isCalibrated() ||
         (instruction->form == DotInstruction::Runs && taps == 1);
}

bool IntegerProduct::sumsFit() const {
  // A product of integers wraps around as eager's does.
  if (dtypeOf(dot->getResult(0)) == DType::I32)
    return group == channels;
  // Floats get as many bits as the sums have room for, but at least 8.
  int64_t largestLeft = ofLeft ? magnitudeOf(ofLeft->range)
                        : instruction->lhs == DType::U8 ? UINT8_MAX
                                                        : INT8_MAX;
  return static_cast<double>(largestLeft) *
             static_cast<double>(magnitudeOf(ofRight.range)) *
             static_cast<double>(group * taps) <=
         INT32_MAX;
}

prims::WeightOp IntegerProduct::findPlainWeight() const {
  const Source &codes = ofRight.codes;
  return sizesOf(codes.tensor) == sizesOf(right.tensor) &&
                 codes.index == axesOf(sizesOf(right.tensor))
             ? codes.tensor.getDefiningOp<prims::WeightOp>()
             : nullptr;
}

Value IntegerProduct::roundLeft(Builder &b, Gains &gains) {
  if (instruction->lhs != DType::U8) {
    ofLeft = roundSymmetrically(
        b, dot, left, block,
        std::min(prims::limitsOf(instruction->lhs).max,
                 INT32_MAX / (magnitudeOf(ofRight.range) * group * taps)));
    return nullptr;
  }
  Value own = isCalibrated() ? gains.of(dot, left) : nullptr;
  ofLeft = own              ? roundByGains(b, left, own)
           : isCalibrated() ? roundSymmetrically(b, dot, left, block, UINT8_MAX)
                            : roundRows(b, left);
  return own;
}

Value IntegerProduct::forGroups(Builder &b, const Unfolded &operand,
                                const Source &source) const {
  size_t rank =
      group == channels ? sizesOf(dot->getResult(0)).size() : sizes.size() - 1;
  Exprs first = axesOf(ArrayRef(sizes).take_front(rank));
  first.resize(sizes.size());
  auto compose = [](ArrayRef<Expr> outer, ArrayRef<Expr> inner) {
    return llvm::map_to_vector<4>(
        outer, [&](const Expr &e) { return e.substituteAxes(inner); });
  };
  return b.reindex(
      source.tensor, ArrayRef(sizes).take_front(rank),
      compose(source.index, compose(operand.index, compose(positions, first))));
}

Value IntegerProduct::forSteps(Builder &b, const Unfolded &operand,
                               Value words) const {
  auto index = llvm::map_to_vector(operand.index, [&](const Expr &e) {
    return e.substituteAxes(positions);
  });
  index.back() = floorDiv(index.back(), instruction->termsPerLane);
  auto isNone = [](const Expr &amount) { return amount == 0; };
  if (!llvm::all_of(llvm::concat<const Expr>(operand.low, operand.high),
                    isNone))
    words = b.pad(words, b.full({}, dtypeOf(words), 0.0), operand.low,
                  operand.high, Exprs(index.size()));
  return b.reindex(words, sizes, index);
}

/// The words hold more than the weight's levels, by its zero and the offset.
/// This takes that off again. Null if there is nothing to take off.
Value IntegerProduct::findAddend(Builder &b, Value levels) const {
  if (format.offset == 0 && !ofRight.zero.tensor)
    return nullptr;
  Exprs shape(sizesOf(levels)), index = axesOf(shape);
  index.back() = floorDiv(index.back(), group);
  shape.back() = channels / group;
  shape.push_back(group);
  levels = b.reshape(levels, shape);
  int64_t factor = ofRight.zero.tensor ? -1 : -format.offset;
  Value sums = b.reduce(
      Combiner::Sum,
      b.elementwise(Function::Mul, {levels, b.full(shape, DType::I32, factor)}),
      std::ssize(index));
  sums = forGroups(b, left, {sums, index});
  if (!ofRight.zero.tensor)
    return sums;
  Value excess = b.elementwise(
      Function::Add, {b.convert(forGroups(b, right, ofRight.zero), DType::I32),
                      b.full(sizesOf(sums), DType::I32, format.offset)});
  return b.elementwise(Function::Mul, {sums, excess});
}

Value IntegerProduct::build(Gains &gains) {
  // The kept axes, the taps, the groups if there are several, and the words.
  ArrayRef<Expr> old = sizesOf(dot.getLhs());
  positions.resize(old.size());
  auto addAxis = [&](const Expr &extent) {
    sizes.push_back(extent);
    return Expr::axis(sizes.size() - 1, extent);
  };
  for (bool isSummed : {false, true})
    for (int64_t axis : llvm::seq(std::ssize(old)))
      if (axis != channel &&
          llvm::is_contained(dot.getDims(), axis) == isSummed)
        positions[axis] = addAxis(old[axis]);
  bool hasGroups = group != channels;
  int64_t terms = instruction->termsPerLane;
  if (hasGroups)
    positions[channel] = addAxis(channels / group) * group;
  positions[channel] += addAxis(group / terms) * terms;

  Builder b(dot);
  bool hasCodes = ofLeft.has_value();
  Value usedGains = hasCodes ? nullptr : roundLeft(b, gains);
  auto spread = [&](const Unfolded &operand, const Source &source) {
    return b.reindex(source.tensor, sizesOf(operand.tensor), source.index);
  };
  Value levels = b.convert(spread(left, ofLeft->codes), DType::I32);
  if (ofLeft->zero.tensor && hasCodes)
    levels = b.elementwise(
        Function::Sub,
        {levels, b.convert(spread(left, ofLeft->zero), DType::I32)});
  // The weight's other users will be given words too, so this takes a copy.
  Source codes = ofRight.codes;
  if (auto weight = codes.tensor.getDefiningOp<prims::WeightOp>())
    codes.tensor = b.OpBuilder::clone(*weight)->getResult(0);
  Value lhs =
      forSteps(b, left, WordFormat{instruction->lhs, terms}.encode(b, levels));
  Value rhs = forSteps(
      b, right, format.unfold(b, format.encode(b, spread(right, codes))));

  Scales scales(b, sizesOf(dot), !dot.getQuantized());
  for (auto [operand, quantized] :
       {std::pair(&right, &ofRight), std::pair(&left, &*ofLeft)}) {
    Source scale = quantized->scale;
    if (!scale.tensor)
      continue;
    if (!dot.getQuantized()) {
      checkScale(b, scale.tensor, magnitudeOf(quantized->range));
      // In floats, an infinite scale meets a zero code or terms of both signs,
      // and so gives a NaN. The sum of the codes would hide that.
      scale.tensor = nanIfInfinite(b, scale.tensor);
    }
    scales.add(forGroups(b, *operand, scale));
  }

  Value addend = findAddend(b, levels);
  SmallVector<Value, 2> perGroup;
  if (ArrayRef<Expr> shape = ArrayRef(sizes).drop_back(); hasGroups)
    perGroup = {addend ? addend : b.full(shape, DType::I32, 0.0),
                scales.ofGroups ? scales.ofGroups
                                : b.full(shape, DType::F32, 1.0)};
  Value total = prims::WordDotOp::create(
      b, prims::typeOf(dot).withDtype(hasGroups ? DType::F32 : DType::I32),
      instruction->name, lhs, rhs, perGroup);
  if (addend && !hasGroups)
    total = b.elementwise(Function::Add, {total, addend});
  // Unsigned bytes have no room for codes - zero.
  if (ofLeft->zero.tensor && !hasCodes) {
    Value all = b.convert(spread(right, codes), DType::I32);
    Exprs index = axesOf(sizesOf(all));
    index.pop_back();
    Source sums{b.reduce(Combiner::Sum, all, std::ssize(index)), index};
    total = b.elementwise(
        Function::Sub,
        {total, b.elementwise(Function::Mul, {forGroups(b, left, ofLeft->zero),
                                              forGroups(b, right, sums)})});
  }
  total = scales.applyTo(b.convert(total, dtypeOf(dot)));
  if (usedGains)
    gains.record(total, usedGains);
  return total;
}
