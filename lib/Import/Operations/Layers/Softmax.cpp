//===- Softmax.cpp - Softmax and its relatives ----------------------------===//

#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

using Variant = Tensor (*)(const Tensor &x, int64_t dim);

static Tensor softmax(const Tensor &x, int64_t dim) {
  Tensor powers = exp(x - amax(x, dim, true));
  return powers * reciprocal(sum(powers, dim, true));
}

static Tensor logSoftmax(const Tensor &x, int64_t dim) {
  Tensor shifted = x - amax(x, dim, true);
  return shifted - log(sum(exp(shifted), dim, true));
}

/// Gives 0, not NaN, for a row that is all -inf. Only values that are one to a
/// row need changing for that.
static Tensor safeSoftmax(const Tensor &x, int64_t dim) {
  Tensor largest = amax(x, dim, true), masked = largest == -infinity;
  Tensor powers = exp(x - where(masked, 0, largest));
  return powers * where(masked, 0, reciprocal(sum(powers, dim, true)));
}

static Tensor run(Variant variant, const Tensor &x, int64_t dim) {
  dim = wrapDim(dim, x.rank());
  return x.numel() == 0 ? x : variant(widenFloats(x), dim).to(x.dtype());
}

void addSoftmax(Table &table) {
  auto composite = [&](StringRef schema, Variant variant) {
    table.add(schema, [=](Tensor x, int64_t dim, std::optional<DType> dtype) {
      return run(variant, x.to(dtype.value_or(x.dtype())), dim);
    });
  };
#define OPERANDS "(Tensor self, int dim, ScalarType? dtype=None)"
  composite("aten.softmax.int|aten.special_softmax" OPERANDS, softmax);
  composite("aten.log_softmax.int|aten.special_log_softmax" OPERANDS,
            logSoftmax);
  composite("aten._safe_softmax" OPERANDS, safeSoftmax);
#undef OPERANDS

  auto core = [&](StringRef schema, Variant variant) {
    table.add(schema, [=](Tensor x, int64_t dim, bool halfToFloat) {
      require(!halfToFloat, "half_to_float is not supported on CPU");
      return run(variant, x, dim);
    });
  };
  core("aten._softmax(Tensor self, int dim, bool half_to_float)", softmax);
  core("aten._log_softmax(Tensor self, int dim, bool half_to_float)",
       logSoftmax);

  auto backward = [&](StringRef schema, auto gradient) {
    table.add(schema, [=](Tensor grad, Tensor y, int64_t dim) {
      requireShape("grad_output", grad, y.shape());
      return gradient(widenFloats(grad), widenFloats(y), dim).to(grad.dtype());
    });
  };
#define OPERANDS                                                               \
  "(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype)"
  backward("aten._softmax_backward_data" OPERANDS,
           [](Tensor grad, Tensor y, int64_t dim) {
             return y * (grad - sum(grad * y, dim, true));
           });
  backward("aten._log_softmax_backward_data" OPERANDS,
           [](Tensor grad, Tensor y, int64_t dim) {
             return grad - exp(y) * sum(grad, dim, true);
           });
#undef OPERANDS
}

} // namespace thunderc::importer
