//===- BatchNorms.cpp - Norms that keep running statistics ----------------===//

#include "Operations/Layers/Normalization.h"

namespace thunderc::importer {

namespace {
/// What a batch norm keeps between calls.
struct RunningStatistics {
  MaybeTensor mean, variance;
};
} // namespace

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
  require(x.numel() == 0 ||
              running.mean.has_value() == running.variance.has_value(),
          "running_mean and running_var must both be None, or neither");
  auto [variance, mean] = varMean(widenFloats(x), dims, 0, /*keepdim=*/true);
  auto blend = [&](MaybeTensor &old, const Tensor &current) {
    MaybeTensor past = channelwise(old, x);
    if (!past || !old || x.numel() == 0)
      return;
    Tensor next =
        meanOver(current, 0, true) * momentum + *past * (1 - momentum);
    if (!provablyLess(0, x.numel()))
      next = where(Tensor(x.numel()) == 0, *past, next);
    old = next.reshape(old->shape()).to(old->dtype());
  };
  Expr count = 1;
  for (int64_t dim : dims)
    count *= x.size(dim);
  demandSeveral(count);
  // Eager rounds the batch's mean to bf16 before it blends it. To f16 it does
  // so only in its kernel for strided inputs.
  bool isRounded = running.mean && running.mean->dtype() == DType::BF16;
  blend(running.mean, isRounded ? widenFloats(mean.to(DType::BF16)) : mean);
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
  Tensor result =
      moments.normalize(x, channelwise(weight, x), channelwise(bias, x));
  Tensors results = {suggestedLayout(result.to(x.dtype()), x)};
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

/// `batch_norm` sees to an empty input itself; the operators below it do not.
static Tensors nativeBatchNorm(const Tensor &x, const MaybeTensor &weight,
                               const MaybeTensor &bias,
                               const RunningStatistics &running, bool training,
                               double momentum, double eps,
                               bool inPlace = true) {
  require(!training || demandElements(x.shape()),
          "the input must have at least one element, but has shape {0}",
          x.shape());
  return batchNorm(x, weight, bias, running, training, momentum, eps, inPlace);
}

/// For an empty input, eager multiplies by the first weight and adds the first
/// bias. There are `channels` of them.
static void requireParameters(const Expr &channels, bool hasAny) {
  require(!hasAny || demandLess(0, channels),
          "an input with a weight or a bias must have channels to normalise");
}

/// Eager checks no shapes here, and leaves the running statistics alone.
static Tensor emptyBatchNorm(const Tensor &x, const MaybeTensor &weight,
                             const MaybeTensor &bias) {
  Object result = layoutLike(x, x);
  if (weight)
    result = call("aten.mul", {result, call("aten.select", {*weight, 0, 0})});
  if (bias)
    result = call("aten.add", {result, call("aten.select", {*bias, 0, 0})});
  return result.as<Tensor>();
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
  for (int64_t dim : {0, 1})
    requireParameters(x.size(dim), weight || bias);
  RunningStatistics running{mean, variance}, next = running;
  Moments moments =
      useInput ? trackedMoments(x, dimRange(2, x.rank()), next, momentum, eps)
               : runningMoments(x, running, eps);
  Tensor result =
      moments.normalize(x, channelwise(weight, x), channelwise(bias, x));
  if (useInput)
    store(running, next);
  return result.to(x.dtype());
}

void addBatchNorms(Table &table) {
#define OPERANDS "(Tensor input, Tensor? weight, Tensor? bias, "
#define RUNNING "Tensor? running_mean, Tensor? running_var, "
#define RATES "float momentum, float eps"
  table.laidOut("aten.batch_norm" OPERANDS RUNNING "bool training, " RATES
                ", bool cudnn_enabled)",
                [](Tensor x, MaybeTensor weight, MaybeTensor bias,
                   MaybeTensor mean, MaybeTensor variance, bool training,
                   double momentum, double eps) {
                  if (x.numel() == 0)
                    return emptyBatchNorm(x, weight, bias);
                  Tensors results = batchNorm(x, weight, bias, {mean, variance},
                                              training, momentum, eps);
                  requireParameters(x.size(1), weight || bias);
                  return results[0];
                });
  auto add = [&](StringRef schema, bool inPlace) {
    table.laidOut(schema, [=](Tensor x, MaybeTensor weight, MaybeTensor bias,
                              MaybeTensor mean, MaybeTensor variance,
                              bool training, double momentum, double eps) {
      return nativeBatchNorm(x, weight, bias, {mean, variance}, training,
                             momentum, eps, inPlace);
    });
  };
  add("aten.native_batch_norm|aten._native_batch_norm_legit" OPERANDS RUNNING
      "bool training, " RATES ")",
      /*inPlace=*/true);
  add("aten._native_batch_norm_legit_functional" OPERANDS RUNNING
      "bool training, " RATES ")",
      /*inPlace=*/false);
  table.laidOut("aten._native_batch_norm_legit.no_stats" OPERANDS
                "bool training, " RATES ")",
                [](Tensor x, MaybeTensor weight, MaybeTensor bias,
                   bool training, double momentum, double eps) {
                  return nativeBatchNorm(x, weight, bias, {}, training,
                                         momentum, eps);
                });

  // These fix the mode. Some add a workspace for cuDNN, which is empty here.
  auto addFixed = [&](StringRef schema, bool training, bool inPlace,
                      bool hasWorkspace) {
    table.laidOut(schema, [=](Tensor x, MaybeTensor weight, MaybeTensor bias,
                              MaybeTensor mean, MaybeTensor variance,
                              double momentum, double eps) {
      Tensors results = nativeBatchNorm(x, weight, bias, {mean, variance},
                                        training, momentum, eps, inPlace);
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

} // namespace thunderc::importer
