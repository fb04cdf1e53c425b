//===- NarrowProducts.cpp - ATen's products of 8-bit operands -------------===//

#include "Operations/Layers/Contraction.h"

namespace thunderc::importer {

static Tensor multiply(const Tensor &a, const Tensor &b, DType dtype) {
  requireRank("the first operand", a, 2, 2);
  requireRank("the second operand", b, 2, 2);
  return wideMatmul(a.to(dtype), b.to(dtype));
}

static Tensor scaledProduct(Tensor a, Tensor b, Tensor ofA, Tensor ofB,
                            MaybeTensor bias, MaybeTensor ofResult,
                            MaybeDType dtype) {
  require(isFloat8(a.dtype()) && isFloat8(b.dtype()),
          "expected 8-bit floats, but got {0} and {1}", a.dtype(), b.dtype());
  Tensor total = multiply(a, b, DType::F32);
  require(ofA.numel() == 1 || demandEqual(ofA.shape(), {a.size(0), 1}),
          "only one scale, or one for each row, is supported");
  require(ofB.numel() == 1 || demandEqual(ofB.shape(), {1, b.size(1)}),
          "only one scale, or one for each column, is supported");
  total = total * ofA * ofB;
  if (bias)
    total = total + *bias;
  if (ofResult && isFloat8(dtype.value_or(a.dtype())))
    total = total / *ofResult;
  return total.to(dtype.value_or(a.dtype()));
}

void addNarrowProducts(Table &table) {
  table.add("aten._int_mm(Tensor self, Tensor mat2)", [](Tensor a, Tensor b) {
    require(
        a.is(Integers) && info(a.dtype()).bytes == 1 && b.dtype() == DType::I8,
        "expected 8-bit integers, but got {0} and {1}", a.dtype(), b.dtype());
    return multiply(a, b, DType::I32);
  });
  table.add("aten._weight_int8pack_mm(Tensor self, Tensor mat2, Tensor scales)",
            [](Tensor x, Tensor weight, Tensor scales) {
              require(x.is(Floats) && weight.dtype() == DType::I8,
                      "expected floats and int8, but got {0} and {1}",
                      x.dtype(), weight.dtype());
              Tensor total =
                  multiply(x, weight.transpose(0, -1), computeType(x.dtype()));
              requireShape("scales", scales, weight.size(0));
              return (total * scales).to(x.dtype());
            });
  table.add("aten._scaled_mm(Tensor self, Tensor mat2, Tensor scale_a, Tensor "
            "scale_b, Tensor? bias=None, Tensor? scale_result=None, "
            "ScalarType? out_dtype=None, bool use_fast_accum=False)",
            scaledProduct);
  table.exclude(
      "aten._weight_int4pack_mm|aten._weight_int4pack_mm_for_cpu|"
      "aten._weight_int4pack_mm_with_scales_and_zeros|"
      "aten._dyn_quant_matmul_4bit|torchao.da8w4_linear_cpu",
      "the layout of its weight depends on the machine that packed it; "
      "quantise with torchao's IntxWeightOnlyConfig, or with --quantize int4");
}

} // namespace thunderc::importer
