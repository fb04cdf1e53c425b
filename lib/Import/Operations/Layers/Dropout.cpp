//===- Dropout.cpp - Layers that are random in training -------------------===//

#include "Operations/Layers/Layers.h"
#include "Operations/Random/Generator.h"

namespace thunderc::importer {

static void requireProbability(double p) {
  require(p >= 0 && p <= 1,
          "dropout probability has to be between 0 and 1, but got {0}", p);
}

/// The elements that share a position in the first `rank` dimensions go
/// together. Alpha dropout keeps SELU's mean and variance.
static Tensor dropout(const Tensor &x, double p, bool training, int64_t rank,
                      bool isAlpha = false) {
  requireProbability(p);
  if (!training || p == 0 || x.numel() == 0)
    return x;
  if (p == 1)
    return call("aten.mul", {x, 0}).as<Tensor>();
  require(x.rank() >= rank,
          "expected at least {0} dimensions, but got shape {1}", rank,
          x.shape());
  requireKind(x.dtype(), Inexact);
  Exprs shape(x.shape().take_front(rank));
  shape.resize(x.rank(), 1);
  Tensor kept = randomBools(shape, 1 - p).to(x.dtype()), result;
  if (isAlpha) {
    constexpr double floor = 1.7580993408473766;
    double scale = 1 / std::sqrt((floor * floor * p + 1) * (1 - p));
    result =
        x * (kept * scale) + ((kept - 1) * (floor * scale) + floor * scale * p);
  } else {
    result = x * (kept / (1 - p));
  }
  return elementwiseLayout(result, x);
}

static Tensors nativeDropout(Tensor x, double p, std::optional<bool> train) {
  requireProbability(p);
  bool drops = train.value_or(true) && p != 0;
  Tensor kept = !drops || p == 1 ? full(x.shape(), !drops, DType::Bool)
                                 : randomBools(x.shape(), 1 - p);
  if (drops)
    requireKind(x.dtype(), Inexact);
  return {layoutLike(drops ? x * kept * (p == 1 ? 0 : 1 / (1 - p)) : x, x),
          layoutLike(kept, x)};
}

/// The result, and the slope that each element has had.
static Tensors randomRelu(const Tensor &x, double lower, double upper,
                          bool training) {
  requireKind(x.dtype(), Floats);
  require(std::isfinite(lower) && std::isfinite(upper),
          "the bounds must be finite");
  require(lower <= upper, "the lower bound {0} exceeds the upper bound {1}",
          lower, upper);
  if (!training)
    return {contiguousCopy(
        call("aten.leaky_relu", {x, (lower + upper) / 2}).as<Tensor>())};
  Tensor slopes =
      where(x <= 0,
            randomUniform(x.shape(), computeType(x.dtype())) * (upper - lower) +
                lower,
            1);
  return {contiguousCopy((x * slopes).to(x.dtype())), slopes.to(x.dtype())};
}

static void addRandomRelus(Table &table) {
#define SLOPES                                                                 \
  "Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False, " \
  "Generator? generator=None)"
  table.laidOut("aten.rrelu(Tensor self, " SLOPES,
                [](Tensor x, double lower, double upper, bool training) {
                  return randomRelu(x, lower, upper, training)[0];
                });
  table.laidOut(
      "aten.rrelu_with_noise(Tensor self, Tensor noise, " SLOPES,
      [](Tensor x, Tensor noise, double lower, double upper, bool training) {
        requireShape("noise", noise, x.shape());
        Tensors both = randomRelu(x, lower, upper, training);
        if (training)
          write(noise, both[1]);
        return both[0];
      });
  table.laidOut(
      "aten.rrelu_with_noise_functional(Tensor self, Tensor noise, " SLOPES,
      [](Tensor x, Tensor noise, double lower, double upper, bool training) {
        requireShape("noise", noise, x.shape());
        Tensors both = randomRelu(x, lower, upper, training);
        return Tensors{both[0], layoutLike(training ? both[1] : noise, noise)};
      });
#undef SLOPES
  table.laidOut(
      "aten.rrelu_with_noise_backward(Tensor grad_output, Tensor self, Tensor "
      "noise, Scalar lower, Scalar upper, bool training, bool self_is_result)",
      [](Tensor grad, Tensor x, Tensor noise, double lower, double upper,
         bool training, bool isResult) {
        return training ? call("aten.mul", {noise, grad})
                        : call("aten.leaky_relu_backward",
                               {grad, x, (lower + upper) / 2, isResult});
      });
}

void addDropout(Table &table) {
  // `rank` gives the dimensions that are drawn for, from those that there are.
  auto add = [&](StringRef schema, int64_t (*rank)(int64_t),
                 bool isAlpha = false) {
    table.laidOut(schema, [=](Tensor x, double p, bool training) {
      return dropout(x, p, training, rank(x.rank()), isAlpha);
    });
  };
  auto all = [](int64_t rank) { return rank; };
  auto channels = [](int64_t) -> int64_t { return 2; };
#define OPERANDS "(Tensor input, float p=0.5, bool train=True)"
  add("aten.dropout" OPERANDS, all);
  add("aten.feature_dropout" OPERANDS, channels);
  add("aten.alpha_dropout" OPERANDS, all, /*isAlpha=*/true);
  add("aten.feature_alpha_dropout" OPERANDS, channels, /*isAlpha=*/true);
#undef OPERANDS
#define OPERANDS "(Tensor self, float p=0.5, bool training=True)"
  add("torch.dropout" OPERANDS, all);
  add("torch.dropout1d" OPERANDS,
      [](int64_t rank) -> int64_t { return rank == 3 ? 2 : 1; });
  add("torch.dropout2d" OPERANDS, channels);
  add("torch.dropout3d" OPERANDS,
      [](int64_t rank) -> int64_t { return rank == 5 ? 2 : 1; });
#undef OPERANDS
  table.laidOut("aten.native_dropout(Tensor input, float p, bool? train)",
                nativeDropout);
  table.laidOut("aten.native_dropout_backward(Tensor grad_output, Tensor mask, "
                "float scale)",
                [](Tensor grad, Tensor mask, double scale) {
                  return call("aten.mul",
                              {call("aten.mul", {grad, mask}), scale});
                });
  addRandomRelus(table);
}

} // namespace thunderc::importer
