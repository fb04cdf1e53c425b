//===- Normalization.cpp - Layer, group, batch and RMS norms --------------===//

#include "Layers.h"

namespace thunderc::importer {

namespace {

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
  /// The gradient of `standardize`, if the moments are those of x over `dims`.
  Tensor backward(const Tensor &grad, const Tensor &x,
                  ArrayRef<int64_t> dims) const {
    Tensor standard = standardize(x);
    return (grad - meanOver(grad, dims, true) -
            standard * meanOver(grad * standard, dims, true)) *
           rstd;
  }
};

/// What a batch norm keeps between calls.
struct RunningStatistics {
  MaybeTensor mean, variance;
};

} // namespace

/// The dtype of the parameters, and so of the statistics: the input's, or f32
/// beside a 16-bit input.
static DType parameterType(const Tensor &x, ArrayRef<MaybeTensor> parameters) {
  for (const MaybeTensor &parameter : parameters)
    if (parameter) {
      requireSameDType(parameter->dtype() == computeType(x.dtype()) ? *parameter
                                                                    : x,
                       parameters);
      return parameter->dtype();
    }
  return x.dtype();
}

static Tensor affine(Tensor x, const MaybeTensor &weight,
                     const MaybeTensor &bias = {}) {
  if (weight)
    x = x * weight->widen();
  return bias ? x + bias->widen() : x;
}

static void requireChannels(const Tensor &x) {
  require(x.rank() >= 2, "expected at least 2 dimensions, but got shape {0}",
          x.shape());
}

/// Checks that an optional parameter has a value for each channel of x.
static MaybeTensor channelwise(const MaybeTensor &parameter, const Tensor &x) {
  if (!parameter)
    return {};
  require(parameter->numel() == x.size(1),
          "expected a value for each channel of an input of shape {0}, but got "
          "shape {1}",
          x.shape(), parameter->shape());
  return perChannel(parameter->widen(), x.rank());
}

/// The gradients of the input, the weight and the bias. The parameters are
/// shared along `dims`.
static Object gradients(const Tensor &ofInput, const Tensor &grad,
                        const Tensor &standard, ArrayRef<int64_t> dims,
                        DType dtype, const Flags &wanted) {
  return maskGradients(
      {ofInput, contiguousCopy(sum(grad.widen() * standard, dims).to(dtype)),
       contiguousCopy(sum(grad.widen(), dims).to(dtype))},
      wanted);
}

//===----------------------------------------------------------------------===//
// Over the last dimensions
//===----------------------------------------------------------------------===//

static Ints normalizedDims(const Tensor &x, ArrayRef<Expr> shape,
                           const MaybeTensor &weight,
                           const MaybeTensor &bias = {}) {
  require(!shape.empty(), "expected normalized_shape to be at least 1-d");
  requireShape("weight", weight, shape);
  requireShape("bias", bias, shape);
  require(x.shape().take_back(shape.size()) == shape,
          "given normalized_shape={0}, expected an input whose shape ends so, "
          "but got {1}",
          shape, x.shape());
  return dimRange(x.rank() - std::ssize(shape), x.rank());
}

static Tensors layerNorm(Tensor x, Exprs shape, MaybeTensor weight,
                         MaybeTensor bias, double eps) {
  Moments moments = Moments::of(x, normalizedDims(x, shape, weight, bias), eps);
  DType dtype = parameterType(x, {weight, bias});
  return {affine(moments.standardize(x), weight, bias).to(x.dtype()),
          product(shape) == 0 ? full(moments.mean.shape(), 0, dtype)
                              : moments.mean.to(dtype),
          moments.rstd.to(dtype)};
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
  double roundoff = realType(wide.dtype()) == DType::F64 ? 0x1p-52 : 0x1p-23;
  Tensor rstd =
      rsqrt(meanOver(wide * wide, normalizedDims(x, shape, weight), true) +
            eps.value_or(roundoff));
  return {elementwiseLayout(affine(wide * rstd, weight).to(x.dtype()), x),
          contiguousCopy(rstd)};
}

//===----------------------------------------------------------------------===//
// Over groups of channels
//===----------------------------------------------------------------------===//

/// Views [N, C, ...] as [N, groups, C / groups, ...].
static Tensor splitGroups(const Tensor &x, int64_t groups) {
  requireChannels(x);
  require(groups > 0 && provablyDivides(groups, x.size(1)),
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
  DType dtype = parameterType(x, {weight, bias});
  Moments moments = Moments::of(grouped, dimRange(2, grouped.rank()), eps);
  Tensor result = affine(moments.standardize(grouped).reshape(x.shape()),
                         channelwise(weight, x), channelwise(bias, x));
  auto saved = [&](const Tensor &moment) {
    return contiguousCopy(moment.reshape({x.size(0), groups}).to(dtype));
  };
  return {suggestedLayout(result.to(x.dtype()), x), saved(moments.mean),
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

//===----------------------------------------------------------------------===//
// Over the batch
//===----------------------------------------------------------------------===//

static Moments runningMoments(const Tensor &x, const RunningStatistics &running,
                              double eps) {
  MaybeTensor mean = channelwise(running.mean, x);
  MaybeTensor variance = channelwise(running.variance, x);
  if (!mean || !variance)
    refuse("running_mean and running_var must be defined in evaluation mode");
  return {*mean, rsqrt(*variance + eps)};
}

/// The moments of x over `dims`. They are blended into `running`, averaged over
/// the batch if `dims` leaves it out.
static Moments trackedMoments(const Tensor &x, ArrayRef<int64_t> dims,
                              RunningStatistics &running, double momentum,
                              double eps) {
  auto [variance, mean] = varMean(widenFloats(x), dims, 0, /*keepdim=*/true);
  auto blend = [&](MaybeTensor &old, const Tensor &current) {
    if (MaybeTensor past = channelwise(old, x); past && old && x.numel() != 0)
      old = (meanOver(current, 0, true) * momentum + *past * (1 - momentum))
                .reshape(old->shape())
                .to(old->dtype());
  };
  Expr count = floorDiv(x.numel(), mean.numel());
  blend(running.mean, mean);
  blend(running.variance, variance * count / (count - 1));
  return {mean, rsqrt(variance + eps)};
}

static void store(const RunningStatistics &targets,
                  const RunningStatistics &values) {
  if (targets.mean && values.mean)
    write(*targets.mean, *values.mean);
  if (targets.variance && values.variance)
    write(*targets.variance, *values.variance);
}

/// The result, the saved moments, and then the new running statistics, which
/// are also written if `inPlace`.
static Tensors batchNorm(const Tensor &x, const MaybeTensor &weight,
                         const MaybeTensor &bias,
                         const RunningStatistics &running, bool training,
                         double momentum, double eps, bool inPlace = true) {
  requireChannels(x);
  DType dtype =
      parameterType(x, {weight, bias, running.mean, running.variance});
  RunningStatistics next = running;
  Moments moments = training ? trackedMoments(x, nonChannelDims(x.rank()), next,
                                              momentum, eps)
                             : runningMoments(x, running, eps);
  // The weight joins the factor of its channel, which saves a product.
  Moments scaled{moments.mean, affine(moments.rstd, channelwise(weight, x))};
  Tensors results = {suggestedLayout(
      affine(scaled.standardize(x), {}, channelwise(bias, x)).to(x.dtype()),
      x)};
  for (const Tensor &moment : {moments.mean, moments.rstd})
    results.push_back(contiguousCopy(
        training ? moment.reshape(x.size(1)).to(dtype) : full({0}, 0, dtype)));
  if (inPlace && training)
    store(running, next);
  if (!inPlace && next.mean && next.variance)
    results.append(
        {contiguousCopy(*next.mean), contiguousCopy(*next.variance)});
  return results;
}

static Object batchNormBackward(Tensor grad, Tensor x, MaybeTensor weight,
                                MaybeTensor runningMean,
                                MaybeTensor runningVariance, MaybeTensor mean,
                                MaybeTensor rstd, bool training, double eps,
                                Flags wanted) {
  requireShape("grad_out", grad, x.shape());
  requireChannels(x);
  Tensor scaled = affine(grad.widen(), channelwise(weight, x));
  Ints dims = nonChannelDims(x.rank());
  require(!training || (mean && rstd),
          "save_mean and save_invstd must be defined in training mode");
  Moments moments =
      training ? Moments{channelwise(mean, x).value_or(0),
                         channelwise(rstd, x).value_or(1)}
               : runningMoments(x, {runningMean, runningVariance}, eps);
  Tensor ofInput =
      training ? moments.backward(scaled, x, dims) : scaled * moments.rstd;
  return gradients(suggestedLayout(ofInput.to(x.dtype()), x), grad,
                   moments.standardize(x), dims,
                   parameterType(x, {weight, runningMean}), wanted);
}

static Tensor instanceNorm(Tensor x, MaybeTensor weight, MaybeTensor bias,
                           MaybeTensor mean, MaybeTensor variance,
                           bool useInput, double momentum, double eps) {
  requireChannels(x);
  parameterType(x, {weight, bias, mean, variance});
  RunningStatistics running{mean, variance}, next = running;
  Moments moments =
      useInput ? trackedMoments(x, dimRange(2, x.rank()), next, momentum, eps)
               : runningMoments(x, running, eps);
  Tensor result = affine(moments.standardize(x), channelwise(weight, x),
                         channelwise(bias, x));
  if (useInput)
    store(running, next);
  return result.to(x.dtype());
}

static void addBatchNorms(Table &table) {
#define OPERANDS "(Tensor input, Tensor? weight, Tensor? bias, "
#define RUNNING "Tensor? running_mean, Tensor? running_var, "
#define RATES "float momentum, float eps"
  // The rows differ in which results they keep, and in whether they write.
  auto add = [&](StringRef schema, bool inPlace, auto choose) {
    table.laidOut(schema, [=](Tensor x, MaybeTensor weight, MaybeTensor bias,
                              MaybeTensor mean, MaybeTensor variance,
                              bool training, double momentum, double eps) {
      return choose(batchNorm(x, weight, bias, {mean, variance}, training,
                              momentum, eps, inPlace));
    });
  };
  auto all = [](const Tensors &results) { return results; };
  add("aten.batch_norm" OPERANDS RUNNING "bool training, " RATES
      ", bool cudnn_enabled)",
      true, [](const Tensors &results) { return results[0]; });
  add("aten.native_batch_norm|aten._native_batch_norm_legit" OPERANDS RUNNING
      "bool training, " RATES ")",
      true, all);
  add("aten._native_batch_norm_legit_functional" OPERANDS RUNNING
      "bool training, " RATES ")",
      false, all);
  table.laidOut("aten._native_batch_norm_legit.no_stats" OPERANDS
                "bool training, " RATES ")",
                [](Tensor x, MaybeTensor weight, MaybeTensor bias,
                   bool training, double momentum, double eps) {
                  return batchNorm(x, weight, bias, {}, training, momentum,
                                   eps);
                });

  // These fix the mode. Some add a workspace for cuDNN, which is empty here.
  auto addFixed = [&](StringRef schema, bool training, bool inPlace,
                      bool hasWorkspace) {
    table.laidOut(schema, [=](Tensor x, MaybeTensor weight, MaybeTensor bias,
                              MaybeTensor mean, MaybeTensor variance,
                              double momentum, double eps) {
      Tensors results = batchNorm(x, weight, bias, {mean, variance}, training,
                                  momentum, eps, inPlace);
      if (hasWorkspace)
        results.insert(results.begin() + 3, full({0}, 0, DType::U8));
      return results;
    });
  };
#define FIXED OPERANDS RUNNING RATES ")"
  addFixed("aten._native_batch_norm_legit_no_training" FIXED, false, true,
           false);
  addFixed("aten._batch_norm_no_update" FIXED, false, true, true);
  addFixed("aten._batch_norm_with_update" FIXED, true, true, true);
  addFixed("aten._batch_norm_with_update_functional" FIXED, true, false, true);
#undef FIXED

  table.laidOut(
      "aten.native_batch_norm_backward|aten.batch_norm_backward("
      "Tensor grad_out, Tensor input, Tensor? weight, " RUNNING
      "Tensor? save_mean, Tensor? save_invstd, bool train, float eps, "
      "bool[3] output_mask, Tensor? reserve=None)",
      batchNormBackward);
  table.add("aten.instance_norm" OPERANDS RUNNING "bool use_input_stats, " RATES
            ", bool cudnn_enabled)",
            instanceNorm);
  table.add("torch.instance_norm(Tensor self, Tensor? running_mean=None, "
            "Tensor? running_var=None, Tensor? weight=None, Tensor? bias=None, "
            "bool use_input_stats=True, float momentum=0.1, float eps=1e-05)",
            [](Tensor x, MaybeTensor mean, MaybeTensor variance,
               MaybeTensor weight, MaybeTensor bias, bool useInput,
               double momentum, double eps) {
              return instanceNorm(x, weight, bias, mean, variance, useInput,
                                  momentum, eps);
            });
#undef OPERANDS
#undef RUNNING
#undef RATES
}

void addNormalization(Table &table) {
  addBatchNorms(table);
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
         double eps) { return groupNorm(x, groups, weight, bias, eps)[0]; });
#define SIZES "SymInt N, SymInt C, SymInt HxW, int group, "
  table.laidOut("aten.native_group_norm(Tensor input, Tensor? weight, Tensor? "
                "bias, " SIZES "float eps)",
                [](Tensor x, MaybeTensor weight, MaybeTensor bias, Expr batch,
                   Expr channels, Expr area, int64_t groups, double eps) {
                  require(x.size(0) == batch && x.size(1) == channels &&
                              x.numel() == batch * channels * area,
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
