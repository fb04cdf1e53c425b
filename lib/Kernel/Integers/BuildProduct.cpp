//===- BuildProduct.cpp - The ops that replace a dot of integers ----------===//

#include "Integers/Activations.h"
#include "Integers/Elementwise.h"
#include "Integers/IntegerProduct.h"

#include "thunderc/Prims/Ranges.h"
#include "thunderc/Prims/Words.h"

using namespace thunderc;
using namespace thunderc::kernel;
using prims::Builder;
using prims::compose;
using prims::dtypeOf;
using prims::sizesOf;
using prims::Source;

/// The codes, the zero or the scale at each of the operand's elements.
static Value expand(Builder &b, const Unfolded &operand, const Source &part) {
  return b.reindex(part.tensor, sizesOf(operand.tensor), part.index);
}

Value IntegerProduct::roundLeft(Builder &b, Gains &gains) {
  if (instruction->lhs != DType::U8) {
    quantizedLeft = roundSymmetrically(
        b, dot, left, block,
        std::min(prims::limitsOf(instruction->lhs).max,
                 INT32_MAX / (quantizedRight.largestLevel() * group * taps)));
    return nullptr;
  }
  Value own = isCalibrated() ? gains.of(dot, left) : nullptr;
  quantizedLeft = own ? roundByGains(b, left, own)
                  : isCalibrated()
                      ? roundSymmetrically(b, dot, left, block, UINT8_MAX)
                      : roundRows(b, left);
  return own;
}

Value IntegerProduct::forGroups(Builder &b, const Unfolded &operand,
                                const Source &source) const {
  size_t rank =
      group == channels ? sizesOf(dot->getResult(0)).size() : sizes.size() - 1;
  Exprs first = axesOf(ArrayRef(sizes).take_front(rank));
  first.resize(sizes.size());
  return b.reindex(
      source.tensor, ArrayRef(sizes).take_front(rank),
      compose(source.index, compose(operand.index, compose(positions, first))));
}

Value IntegerProduct::forWords(Builder &b, const Unfolded &operand,
                               Value words) const {
  Exprs index = compose(operand.index, positions);
  index.back() = floorDiv(index.back(), instruction->termsPerLane);
  if (operand.isPadded())
    words = b.pad(words, b.full({}, dtypeOf(words), 0.0), operand.low,
                  operand.high, Exprs(index.size()));
  return b.reindex(words, sizes, index);
}

Value IntegerProduct::findCorrection(Builder &b, Value levels) const {
  if (format.offset == 0 && !quantizedRight.zero.tensor)
    return nullptr;
  Exprs shape(sizesOf(levels)), index = axesOf(shape);
  index.back() = floorDiv(index.back(), group);
  shape.back() = channels / group;
  shape.push_back(group);
  levels = b.reshape(levels, shape);
  int64_t factor = quantizedRight.zero.tensor ? -1 : -format.offset;
  Value sums =
      b.reduce(Combiner::Sum, withNumber(b, Function::Mul, levels, factor),
               std::ssize(index));
  sums = forGroups(b, left, {sums, index});
  if (!quantizedRight.zero.tensor)
    return sums;
  Value excess = withNumber(
      b, Function::Add,
      b.convert(forGroups(b, right, quantizedRight.zero), DType::I32),
      format.offset);
  return b.elementwise(Function::Mul, {sums, excess});
}

void IntegerProduct::chooseAxes() {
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
  int64_t terms = instruction->termsPerLane;
  if (group != channels)
    positions[channel] = addAxis(channels / group) * group;
  positions[channel] += addAxis(group / terms) * terms;
}

Scales IntegerProduct::collectScales(Builder &b) {
  Scales scales(b, sizesOf(dot), !dot.getQuantized());
  for (auto [operand, quantized] : {std::pair(&right, &quantizedRight),
                                    std::pair(&left, &*quantizedLeft)}) {
    Source scale = quantized->scale;
    if (!scale.tensor)
      continue;
    scale.tensor = narrowScale(b, scale.tensor);
    if (!dot.getQuantized())
      checkScale(b, scale.tensor, quantized->largestLevel());
    scales.add(forGroups(b, *operand, scale));
  }
  return scales;
}

Value IntegerProduct::build(Gains &gains) {
  chooseAxes();
  bool hasGroups = group != channels;
  Builder b(dot);
  bool cameQuantized = quantizedLeft.has_value();
  Value usedGains = cameQuantized ? nullptr : roundLeft(b, gains);
  Value levels = b.convert(expand(b, left, quantizedLeft->codes), DType::I32);
  if (quantizedLeft->zero.tensor && cameQuantized)
    levels = b.elementwise(
        Function::Sub,
        {levels, b.convert(expand(b, left, quantizedLeft->zero), DType::I32)});
  // The weight's other users will be given words too, so this takes a copy.
  Source codes = quantizedRight.codes;
  if (auto weight = codes.tensor.getDefiningOp<prims::WeightOp>())
    codes.tensor = b.OpBuilder::clone(*weight)->getResult(0);
  Value lhs =
      forWords(b, left,
               WordFormat{instruction->lhs, instruction->termsPerLane}.encode(
                   b, levels));
  Value rhs = forWords(
      b, right,
      format.unpackNibbles(b, format.encode(b, expand(b, right, codes))));

  Scales scales = collectScales(b);
  Value correction = findCorrection(b, levels);
  SmallVector<Value, 2> perGroup;
  if (ArrayRef<Expr> shape = ArrayRef(sizes).drop_back(); hasGroups)
    perGroup = {correction ? correction : b.full(shape, DType::I32, 0.0),
                scales.ofGroups ? scales.ofGroups
                                : b.full(shape, DType::F32, 1.0)};
  Value total = prims::WordDotOp::create(
      b, prims::typeOf(dot).withDtype(hasGroups ? DType::F32 : DType::I32),
      instruction->name, lhs, rhs, perGroup);
  if (correction && !hasGroups)
    total = b.elementwise(Function::Add, {total, correction});
  // Rows that were rounded to unsigned bytes still have their zero in them. It
  // has added zero * (the sum of the weight's codes).
  if (quantizedLeft->zero.tensor && !cameQuantized) {
    Value all = b.convert(expand(b, right, codes), DType::I32);
    Exprs index = axesOf(sizesOf(all));
    index.pop_back();
    Source sums{b.reduce(Combiner::Sum, all, std::ssize(index)), index};
    total = b.elementwise(
        Function::Sub,
        {total,
         b.elementwise(Function::Mul, {forGroups(b, left, quantizedLeft->zero),
                                       forGroups(b, right, sums)})});
  }
  total = scales.applyTo(b.convert(total, dtypeOf(dot)));
  if (usedGains)
    gains.record(total, usedGains);
  return total;
}
