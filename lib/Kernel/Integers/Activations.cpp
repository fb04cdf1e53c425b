//===- Activations.cpp - Rounding a factor in each call -------------------===//

#include "Integers/Activations.h"
#include "Integers/Elementwise.h"

using namespace thunderc;
using namespace thunderc::kernel;
using namespace thunderc::prims;
using enum Function;

/// Adding this to a small float leaves its rounded value in the lowest bits.
static constexpr float rounder = 0x1p23F;

static Value inverseOf(Builder &b, Value scale) {
  return b.elementwise(
      Reciprocal,
      withNumber(b, Maximum, scale, std::numeric_limits<float>::min()));
}

Quantized kernel::roundSymmetrically(Builder &b, DotOp dot,
                                     const Unfolded &operand, int64_t block,
                                     int64_t highest) {
  Exprs shape(sizesOf(operand.tensor)), index = axesOf(shape), ofScale;
  SmallVector<int64_t> dims;
  for (size_t dim = 0; dim + 1 < shape.size(); ++dim)
    if (operand.isSummed(dim, dot.getDims()))
      dims.push_back(static_cast<int64_t>(dim));
    else
      ofScale.push_back(index[dim]);
  ofScale.push_back(floorDiv(index.back(), block));
  dims.push_back(std::ssize(shape));
  shape.back() = floorDiv(shape.back(), block);
  shape.push_back(block);

  Value x = b.reshape(operand.tensor, shape);
  Value scale = b.reduce(Combiner::Max,
                         withNumber(b, Mul, b.elementwise(Abs, x),
                                    1.0 / static_cast<double>(highest)),
                         dims);
  Value levels = b.elementwise(
      Round, b.elementwise(
                 Mul, {x, b.broadcastOver(inverseOf(b, scale), shape, dims)}));
  levels = b.reshape(b.convert(levels, DType::I32), sizesOf(operand.tensor));
  return {.codes = {levels, index}, .scale = {scale, ofScale}};
}

Quantized kernel::roundRows(Builder &b, const Unfolded &operand) {
  Value x = operand.tensor;
  Exprs index = axesOf(sizesOf(x)), row(ArrayRef(index).drop_back());
  // The zero has to be a whole number. Adding `margin` and rounding puts it
  // 0.25 to 1.25 above its exact value, and one level is kept spare for that.
  constexpr double levels = UINT8_MAX - 1, margin = 0.75;
  auto stepsTo = [&](Combiner combiner, double sign) {
    Value end = b.reduce(combiner, x, std::ssize(row));
    return withNumber(b, Maximum, withNumber(b, Mul, end, sign / levels), 0.0);
  };
  Value below = stepsTo(Combiner::Min, -1);
  Value scale =
      nanIfInfinite(b, b.elementwise(Add, {below, stepsTo(Combiner::Max, 1)}));
  Value inverse = inverseOf(b, scale);
  Value zero = withNumber(b, Mul, b.elementwise(Mul, {below, inverse}), levels);
  zero = withNumber(b, Add, withNumber(b, Add, zero, margin), rounder);
  auto lowestByte = [&](Value sum) {
    return b.convert(b.bitcast(sum, DType::U32), DType::U8);
  };
  Value codes = b.elementwise(Fma, {x, b.reindex(inverse, sizesOf(x), row),
                                    b.reindex(zero, sizesOf(x), row)});
  return {.codes = {lowestByte(codes), index},
          .zero = {b.convert(lowestByte(zero), DType::I32), row},
          .scale = {scale, row}};
}

Quantized kernel::roundByGains(Builder &b, const Unfolded &operand,
                               Value gains) {
  Exprs shape(sizesOf(operand.tensor)), index = axesOf(shape), image{0};
  for (auto [own, position] : llvm::zip_equal(index, operand.index))
    if (position.usesAxis(0))
      image = {own};
  Value scale = withNumber(b, Mul, gains, 1.0 / UINT8_MAX);
  Value inverse = b.reindex(b.elementwise(Reciprocal, scale), shape, image);
  Value bits = b.bitcast(b.elementwise(Fma, {operand.tensor, inverse,
                                             b.fullLike(inverse, rounder)}),
                         DType::U32);
  // Clips on the bits, which grow with a positive float.
  int64_t highest = std::bit_cast<uint32_t>(rounder + UINT8_MAX);
  bits = b.elementwise(Minimum, {bits, b.full(shape, DType::U32, highest)});
  return {.codes = {b.convert(bits, DType::U8), index},
          .scale = {scale, image}};
}
