//===- Normalization.cpp - Layer, RMS and group norms ---------------------===//

#include "Operations/Layers/Normalization.h"
#include "Values/Precision.h"

namespace thunderc::importer {

//===----------------------------------------------------------------------===//
// Over the last dimensions
//===----------------------------------------------------------------------===//

static Ints normalizedDims(const Tensor &x, ArrayRef<Expr> shape,
                           const MaybeTensor &weight,
                           const MaybeTensor &bias = {}) {
  require(!shape.empty(), "expected normalized_shape to be at least 1-d");
  requireShape("weight", weight, shape);
  requireShape("bias", bias, shape);
  require(demandEqual(x.shape().take_back(shape.size()), shape),
          "given normalized_shape={0}, expected an input whose shape ends so, "
          "but got {1}",
          shape, x.shape());
  return dimRange(x.rank() - std::ssize(shape), x.rank());
}

/// Eager merges the running means of several lanes, and so turns any infinite
/// one into NaN.
static Tensor savedMean(const Moments &moments) {
  return where(isfinite(moments.mean), moments.mean, notANumber);
}

static Tensors layerNorm(Tensor x, Exprs shape, MaybeTensor weight,
                         MaybeTensor bias, double eps) {
  Moments moments = Moments::of(x, normalizedDims(x, shape, weight, bias), eps);
  DType dtype = parameterType(x, {weight, bias});
  Expr count = product(shape);
  Tensor mean = savedMean(moments);
  if (!provablyLess(0, count))
    mean = where(Tensor(count) == 0, 0, mean);
  return {affine(moments.standardize(x), weight, bias).to(x.dtype()),
          mean.to(dtype), moments.rstd.to(dtype)};
}

static Object layerNormBackward(Tensor grad, Tensor x, Exprs shape, Tensor mean,
                                Tensor rstd, MaybeTensor weight,
                                MaybeTensor bias, Flags wanted) {
  Ints dims = normalizedDims(x, shape, weight, bias);
  requireShape("grad_out", grad, x.shape());
  Exprs rows(x.shape().drop_back(dims.size()));
  rows.append(dims.size(), 1);
  Moments moments{mean.widen().reshape(rows), rstd.widen().reshape(rows)};
  Tensor ofInput = moments.backward(affine(grad.widen(), weight), x, dims);
  return gradients(contiguousCopy(ofInput.to(x.dtype())), grad,
                   moments.standardize(x), dimRange(0, dims.front()),
                   parameterType(x, {weight, bias}), wanted);
}

/// The result and the reciprocal of the root mean square.
static Tensors rmsNorm(Tensor x, Exprs shape, MaybeTensor weight,
                       std::optional<double> eps) {
  requireKind(x.dtype(), Inexact);
  Tensor wide = x.widen();
  Tensor rstd =
      rsqrt(meanOver(wide * wide, normalizedDims(x, shape, weight), true) +
            eps.value_or(epsilonOf(wide.dtype())));
  return {suggestedLayout(affine(wide * rstd, weight).to(x.dtype()), x),
          contiguousCopy(rstd)};
}

//===----------------------------------------------------------------------===//
// Over groups of channels
//===----------------------------------------------------------------------===//

/// Views [N, C, ...] as [N, groups, C / groups, ...].
static Tensor splitGroups(const Tensor &x, int64_t groups) {
  requireChannels(x);
  require(groups > 0 && demandDivides(groups, x.size(1)),
          "expected the number of channels to be divisible by num_groups, but "
          "got an input of shape {0} and num_groups={1}",
          x.shape(), groups);
  Exprs shape(x.shape());
  shape[1] = floorDiv(shape[1], groups);
  shape.insert(shape.begin() + 1, groups);
  return x.reshape(shape);
}

static Tensors groupNorm(const Tensor &x, int64_t groups,
                         const MaybeTensor &weight, const MaybeTensor &bias,
                         double eps) {
  Tensor grouped = splitGroups(x, groups);
  demandSeveral(x.size(0) * product(grouped.shape().drop_front(2)));
  DType dtype = parameterType(x, {weight, bias});
  Moments moments = Moments::of(grouped, dimRange(2, grouped.rank()), eps);
  auto split = [&](const MaybeTensor &parameter) {
    MaybeTensor values = channelwise(parameter, x);
    return values ? splitGroups(*values, groups) : values;
  };
  Tensor result =
      moments.normalize(grouped, split(weight), split(bias)).reshape(x.shape());
  auto saved = [&](const Tensor &moment) {
    return contiguousCopy(moment.reshape({x.size(0), groups}).to(dtype));
  };
  return {suggestedLayout(result.to(x.dtype()), x), saved(savedMean(moments)),
          saved(moments.rstd)};
}

static Object groupNormBackward(Tensor grad, Tensor x, Tensor mean, Tensor rstd,
                                MaybeTensor weight, Expr, Expr, Expr,
                                int64_t groups, Flags wanted) {
  requireShape("grad_out", grad, x.shape());
  Tensor grouped = splitGroups(x, groups);
  Ints dims = dimRange(2, grouped.rank());
  auto restore = [&](const Tensor &moment) {
    return keepDims(moment.widen().reshape({x.size(0), groups}), dims,
                    grouped.rank());
  };
  Moments moments{restore(mean), restore(rstd)};
  Tensor ofInput = moments.backward(
      splitGroups(affine(grad.widen(), channelwise(weight, x)), groups),
      grouped, dims);
  return gradients(suggestedLayout(ofInput.reshape(x.shape()).to(x.dtype()), x),
                   grad, moments.standardize(grouped).reshape(x.shape()),
                   nonChannelDims(x.rank()), parameterType(x, {weight, mean}),
                   wanted);
}

void addNormalization(Table &table) {
  table.add("aten.native_layer_norm(Tensor input, SymInt[] normalized_shape, "
            "Tensor? weight, Tensor? bias, float eps)",
            layerNorm);
  table.add(
      "aten.layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? "
      "weight=None, Tensor? bias=None, float eps=1e-05, bool "
      "cudnn_enable=True)",
      [](Tensor x, Exprs shape, MaybeTensor weight, MaybeTensor bias,
         double eps) { return layerNorm(x, shape, weight, bias, eps)[0]; });
  table.laidOut(
      "aten.native_layer_norm_backward(Tensor grad_out, Tensor input, "
      "SymInt[] normalized_shape, Tensor mean, Tensor rstd, Tensor? "
      "weight, Tensor? bias, bool[3] output_mask)",
      layerNormBackward);
#define OPERANDS                                                               \
  "(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? "     \
  "eps=None)"
  table.laidOut("aten._fused_rms_norm" OPERANDS, rmsNorm);
  table.laidOut(
      "aten.rms_norm" OPERANDS,
      [](Tensor x, Exprs shape, MaybeTensor weight, std::optional<double> eps) {
        return rmsNorm(x, shape, weight, eps)[0];
      });
#undef OPERANDS

  table.laidOut(
      "aten.group_norm(Tensor input, int num_groups, Tensor? "
      "weight=None, Tensor? bias=None, float eps=1e-05, bool "
      "cudnn_enabled=True)",
      [](Tensor x, int64_t groups, MaybeTensor weight, MaybeTensor bias,
         double eps) {
        requireChannels(x);
        require(demandElements(x.shape().drop_front()),
                "only the batch dimension may have size 0, but got shape {0}",
                x.shape());
        return groupNorm(x, groups, weight, bias, eps)[0];
      });
#define SIZES "SymInt N, SymInt C, SymInt HxW, int group, "
  table.laidOut("aten.native_group_norm(Tensor input, Tensor? weight, Tensor? "
                "bias, " SIZES "float eps)",
                [](Tensor x, MaybeTensor weight, MaybeTensor bias, Expr batch,
                   Expr channels, Expr area, int64_t groups, double eps) {
                  require(demandEqual(x.size(0), batch) &&
                              demandEqual(x.size(1), channels) &&
                              demandEqual(x.numel(), batch * channels * area),
                          "N={0}, C={1} and HxW={2} do not describe shape {3}",
                          batch, channels, area, x.shape());
                  return groupNorm(x, groups, weight, bias, eps);
                });
  table.laidOut(
      "aten.native_group_norm_backward(Tensor grad_out, Tensor input, "
      "Tensor mean, Tensor rstd, Tensor? weight, " SIZES "bool[3] output_mask)",
      groupNormBackward);
#undef SIZES
}

} // namespace thunderc::importer
