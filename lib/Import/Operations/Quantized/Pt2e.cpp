//===- Pt2e.cpp - The operators that convert_pt2e leaves ------------------===//

#include "Operations/Quantized/Levels.h"

namespace thunderc::importer {

static Tensor quantize(const Tensor &x, const Tensor &inverse,
                       const Tensor &zero, int64_t low, int64_t high,
                       DType dtype) {
  Tensor levels = round(times(widenFloats(x), inverse)) + zero;
  return layoutLike(clampTo(levels, levelsOf(dtype, low, high)).to(dtype), x);
}

static Tensor minus(const Tensor &a, const Tensor &b) {
  return call("aten.sub", {a, b}).as<Tensor>();
}

/// With one scale, eager converts the codes first.
static Tensor dequantize(const Tensor &x, const Tensor &scale,
                         const Tensor &zero, MaybeDType wanted) {
  requireKind(x.dtype(), Integers);
  DType dtype = wanted.value_or(DType::F32);
  // Where that is exact, take the form that multiply-integers looks for.
  bool isExact =
      info(x.dtype()).bytes < info(dtype).bytes && is(zero.dtype(), Integers);
  Tensor levels =
      isExact
          ? (x.to(info(x.dtype()).bytes < 4 ? DType::I32 : DType::I64) - zero)
                .to(dtype)
          : minus(x.to(dtype), zero);
  return layoutLike(times(levels, scale), x);
}

/// With several, it subtracts in the dtype of the operands, which may wrap
/// around, and multiplies in that of the scales.
static Tensor subtractFirst(const Tensor &x, const Tensor &scale,
                            const MaybeTensor &zero, MaybeDType dtype) {
  Tensor values = times(zero ? minus(x, *zero) : x, scale);
  return layoutLike(values.to(dtype.value_or(DType::F32)), x);
}

static Tensor asNumber(const Tensor &x) { return x.isNumber() ? x : x.item(); }

static Tensor alongAxis(const Tensor &values, const Tensor &x, int64_t axis) {
  axis = wrapDim(axis, x.rank());
  requireShape("the parameters", values, x.size(axis));
  return builder().broadcastInDim(values, x.shape(), axis);
}

/// With a value for each group along the rows of a matrix.
static Tensor alongGroups(const Tensor &values, const Tensor &x, Expr group) {
  requireRank("the input", x, 2, 2);
  if (provablyLess(x.size(1), group) && values.size(-1) == 1)
    group = x.size(1);
  require(provablyLess(1, group) && provablyDivides(group, x.size(1)),
          "groups of {0} do not divide shape {1}", group.str(), x.shape());
  Exprs shape{x.size(0), floorDiv(x.size(1), group), 1};
  Tensor each = values.reshape(shape);
  shape.back() = group;
  return each.expand(shape).reshape(x.shape());
}

template <bool isSymmetric>
static Tensors chooseForTensor(Tensor x, int64_t lowest, int64_t highest,
                               double eps, DType dtype) {
  Range levels = levelsOf(dtype, lowest, highest);
  auto [low, high] = spanOver(x.reshape(x.numel()), 0);
  Tensor scale = isSymmetric ? over(maximum(-low, high), stepsIn(levels) / 2)
                             : over(high - low, stepsIn(levels));
  scale = maximum(scale.to(DType::F32), eps);
  Tensor zero =
      isSymmetric ? full(Expr(1), dtype == DType::U8 ? 128 : 0, DType::I32)
                  : clampTo(lowest - round(low / scale).to(DType::I32), levels);
  return {scale.to(DType::F64), zero.to(DType::I64)};
}

static Tensors chooseForTokens(Tensor x) {
  Range levels = levelsOf(DType::I8);
  auto [low, high] = spanOver(x, x.rank() - 1);
  Tensor scale = maximum(over(high - low, stepsIn(levels)), 0x1p-23);
  Tensor ofLow = low / scale, ofHigh = high / scale;
  Tensor zero = where((levels.min + ofLow) + (levels.max + ofHigh) > 0,
                      levels.min - ofLow, levels.max - ofHigh);
  return {scale.to(DType::F64),
          clampTo(round(clampTo(zero, levels)).to(DType::I64), levels)};
}

void addPt2e(Table &table) {
#define NAME "quantized_decomposed."
#define LEVELS "int quant_min, int quant_max, ScalarType dtype"
#define PER_TENSOR                                                             \
  "_per_tensor.{default,tensor}(Tensor input, Tensor scale, Tensor "           \
  "zero_point, " LEVELS
#define OPERANDS "(Tensor input, Tensor scales, Tensor? zero_points, "
  table.laidOut(NAME "quantize" PER_TENSOR ")", [](Tensor x, Tensor scale,
                                                   Tensor zero, int64_t low,
                                                   int64_t high, DType dtype) {
    return quantize(x, reciprocal(scale.to(DType::F64).reshape({})).item(),
                    asNumber(zero), low, high, dtype);
  });
  table.laidOut(NAME "dequantize" PER_TENSOR ", *, ScalarType? out_dtype=None)",
                [](Tensor x, Tensor scale, Tensor zero, Object, Object, Object,
                   MaybeDType dtype) {
                  return dequantize(x, asNumber(scale), asNumber(zero), dtype);
                });
  table.laidOut(NAME "quantize_per_channel" OPERANDS "int axis, " LEVELS ")",
                [](Tensor x, Tensor scale, Tensor zero, int64_t axis,
                   int64_t low, int64_t high, DType dtype) {
                  return quantize(x, alongAxis(reciprocal(scale), x, axis),
                                  alongAxis(zero, x, axis), low, high, dtype);
                });
  table.laidOut(NAME "dequantize_per_channel" OPERANDS "int axis, " LEVELS
                     ", *, ScalarType? out_dtype=None)",
                [](Tensor x, Tensor scale, MaybeTensor zero, int64_t axis,
                   Object, Object, Object, MaybeDType dtype) {
                  return subtractFirst(x, alongAxis(scale, x, axis),
                                       zero ? alongAxis(*zero, x, axis) : zero,
                                       dtype);
                });
  // These two add the zero point before they round.
  auto roundLate = [](const Tensor &x, const Tensor &scale, const Tensor &zero,
                      int64_t low, int64_t high, DType dtype) {
    Tensor levels = round(times(x, reciprocal(scale)) + zero);
    return layoutLike(clampTo(levels, levelsOf(dtype, low, high)).to(dtype), x);
  };
  table.laidOut(NAME "quantize_per_token" OPERANDS LEVELS ")", roundLate);
  table.laidOut(
      NAME "quantize_per_channel_group" OPERANDS LEVELS ", int group_size=128)",
      [=](Tensor x, Tensor scale, Tensor zero, int64_t low, int64_t high,
          DType dtype, Expr group) {
        return roundLate(x, alongGroups(scale, x, group),
                         alongGroups(zero, x, group), low, high, dtype);
      });
  table.laidOut(
      NAME "dequantize_per_token" OPERANDS LEVELS
           ", ScalarType? output_dtype=None)",
      [](Tensor x, Tensor scale, Tensor zero, Object, Object, Object,
         MaybeDType dtype) { return subtractFirst(x, scale, zero, dtype); });
  table.laidOut(NAME "dequantize_per_channel_group" OPERANDS LEVELS
                     ", int group_size=128, ScalarType? output_dtype=None)",
                [](Tensor x, Tensor scale, MaybeTensor zero, Object, Object,
                   Object, Expr group, MaybeDType dtype) {
                  return subtractFirst(
                      x, alongGroups(scale, x, group),
                      zero ? alongGroups(*zero, x, group) : zero, dtype);
                });
#undef OPERANDS
#define OPERANDS                                                               \
  ".tensor(Tensor input, int quant_min, int quant_max, float eps, ScalarType " \
  "dtype)"
  table.add(NAME "choose_qparams" OPERANDS, chooseForTensor<false>);
  table.add(NAME "choose_qparams_symmetric" OPERANDS, chooseForTensor<true>);
  table.add(NAME "choose_qparams_per_token_asymmetric|" NAME
                 "_choose_qparams_per_token_asymmetric_impl(Tensor input, "
                 "ScalarType dtype)",
            chooseForTokens);
  table.laidOut(
      NAME "convert_element_type.no_fuse(Tensor input, ScalarType dtype)",
      [](Tensor x, DType dtype) { return layoutLike(x.to(dtype), x); });
#undef OPERANDS
#undef PER_TENSOR
#undef LEVELS
#undef NAME
}

} // namespace thunderc::importer
