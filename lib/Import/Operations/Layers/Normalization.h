//===- Normalization.h - What the norms share -------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_LAYERS_NORMALIZATION_H
#define THUNDERC_IMPORT_OPERATIONS_LAYERS_NORMALIZATION_H

#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

/// The mean, and the reciprocal of the standard deviation. They are widened,
/// and broadcast against the input.
struct Moments {
  Tensor mean, rstd;

  static Moments of(const Tensor &x, ArrayRef<int64_t> dims, double eps) {
    auto [variance, mean] = varMean(widenFloats(x), dims, 0, /*keepdim=*/true);
    return {mean, rsqrt(variance + eps)};
  }
  Tensor standardize(const Tensor &x) const {
    return (widenFloats(x) - mean) * rstd;
  }
  /// With a weight and a bias that vary little, as one product and one sum.
  /// Eager does so too, which shows when a weight is infinite.
  Tensor normalize(const Tensor &x, const MaybeTensor &weight,
                   const MaybeTensor &bias) const {
    Tensor scale = weight ? rstd * *weight : rstd;
    return widenFloats(x) * scale + (bias.value_or(0) - mean * scale);
  }
  /// The gradient of `standardize`, if the moments are those of x over `dims`.
  Tensor backward(const Tensor &grad, const Tensor &x,
                  ArrayRef<int64_t> dims) const {
    Tensor standard = standardize(x);
    return (grad - meanOver(grad, dims, true) -
            standard * meanOver(grad * standard, dims, true)) *
           rstd;
  }
};

/// The dtype of the parameters, and so of the statistics: the input's, or f32
/// beside a 16-bit input.
inline DType parameterType(const Tensor &x, ArrayRef<MaybeTensor> parameters) {
  for (const MaybeTensor &parameter : parameters)
    if (parameter) {
      requireSameDType(parameter->dtype() == computeType(x.dtype()) ? *parameter
                                                                    : x,
                       parameters);
      return parameter->dtype();
    }
  return x.dtype();
}

inline Tensor affine(Tensor x, const MaybeTensor &weight,
                     const MaybeTensor &bias = {}) {
  if (weight)
    x = x * weight->widen();
  return bias ? x + bias->widen() : x;
}

inline void requireChannels(const Tensor &x) {
  require(x.rank() >= 2, "expected at least 2 dimensions, but got shape {0}",
          x.shape());
}

/// Python's norms raise for a single value, before they call ATen's. A trace of
/// symbolic sizes is past that check, and does not say so.
inline void demandSeveral(const Expr &values) {
  if (!values.isConstant())
    demandDifferent(values, 1);
}

/// Checks that an optional parameter has a value for each channel of x.
inline MaybeTensor channelwise(const MaybeTensor &parameter, const Tensor &x) {
  if (!parameter)
    return {};
  require(demandEqual(parameter->numel(), x.size(1)),
          "expected a value for each channel of an input of shape {0}, but got "
          "shape {1}",
          x.shape(), parameter->shape());
  return perChannel(parameter->widen(), x.rank());
}

/// The gradients of the input, the weight and the bias. The parameters are
/// shared along `dims`.
inline Object gradients(const Tensor &ofInput, const Tensor &grad,
                        const Tensor &standard, ArrayRef<int64_t> dims,
                        DType dtype, const Flags &wanted) {
  return maskGradients(
      {ofInput, contiguousCopy(sum(grad.widen() * standard, dims).to(dtype)),
       contiguousCopy(sum(grad.widen(), dims).to(dtype))},
      wanted);
}

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_LAYERS_NORMALIZATION_H
