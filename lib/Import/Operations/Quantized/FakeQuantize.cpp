//===- FakeQuantize.cpp - Rounding as a quantised model would -------------===//

#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

/// `x` rounded to one of the levels, and whether each element was among them.
/// Levels are multiplied by the scale in its dtype.
static Tensors fakeQuantize(const Tensor &x, const Tensor &scale,
                            const Tensor &zero, int64_t least, int64_t most) {
  require(least <= most, "quant_min {0} must not exceed quant_max {1}", least,
          most);
  Tensor level =
      round(widenFloats(x) * reciprocal(scale.to(DType::F32))) + zero;
  // NaN becomes the lowest level.
  Tensor kept = where(level >= least, minimum(level, most), least);
  Tensor value = (kept - zero).to(scale.dtype()) * scale;
  return {layoutLike(value.to(x.dtype()), x), layoutLike(kept == level, x)};
}

static Tensor checkedZero(const Tensor &zero, int64_t least, int64_t most) {
  builder().check((zero >= least) & (zero <= most), FailureKind::Assertion,
                  "zero_point must be between quant_min and quant_max");
  return zero;
}

/// Eager checks the zero point only if it is a number.
static Tensors perTensor(Tensor x, Tensor scale, Tensor zero, int64_t least,
                         int64_t most) {
  require(zero.is(Integers), "zero_point must be an integer, but is {0}",
          zero.describe());
  return fakeQuantize(x, scale.item().to(DType::F32),
                      zero.isNumber() ? checkedZero(zero, least, most)
                                      : zero.item(),
                      least, most);
}

static Tensors alongAxis(Tensor x, Tensor scale, Tensor zero, int64_t axis,
                         int64_t least, int64_t most) {
  require(axis >= 0 && axis < x.rank(),
          "axis {0} is out of range for an input of shape {1}", axis,
          x.shape());
  require(scale.dtype() == DType::F32 && zero.dtype() == DType::I32,
          "only a float32 scale and an int32 zero_point are supported, but got "
          "{0} and {1}",
          scale.dtype(), zero.dtype());
  requireShape("scale", scale, x.size(axis));
  requireShape("zero_point", zero, x.size(axis));
  auto spread = [&](const Tensor &values) -> Tensor {
    return builder().broadcastInDim(values, x.shape(), axis);
  };
  return fakeQuantize(x, spread(scale.to(computeType(floatType(x.dtype())))),
                      spread(checkedZero(zero, least, most)), least, most);
}

void addFakeQuantize(Table &table) {
#define OPERANDS "(Tensor self, Tensor scale, Tensor zero_point, "
#define LEVELS "int quant_min, int quant_max)"
  table.laidOut(
      "aten.fake_quantize_per_tensor_affine.{default,tensor_"
      "qparams}" OPERANDS LEVELS,
      [](Tensor x, Tensor scale, Tensor zero, int64_t least, int64_t most) {
        return perTensor(x, scale, zero, least, most)[0];
      });
  table.laidOut(
      "aten.fake_quantize_per_tensor_affine_cachemask" OPERANDS LEVELS,
      perTensor);
  table.laidOut("aten.fake_quantize_per_channel_affine" OPERANDS
                "int axis, " LEVELS,
                [](Tensor x, Tensor scale, Tensor zero, int64_t axis,
                   int64_t least, int64_t most) {
                  return alongAxis(x, scale, zero, axis, least, most)[0];
                });
  table.laidOut("aten.fake_quantize_per_channel_affine_cachemask" OPERANDS
                "int axis, " LEVELS,
                alongAxis);
#undef LEVELS
#undef OPERANDS
}

} // namespace thunderc::importer
