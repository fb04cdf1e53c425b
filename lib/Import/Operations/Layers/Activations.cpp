//===- Activations.cpp - Activation functions and their gradients ---------===//

#include "Operations/Layers/Layers.h"

#include <numbers>

namespace thunderc::importer {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

static Tensor clampTo(const Tensor &x, const Tensor &low, const Tensor &high) {
  return minimum(maximum(x, low), high);
}

static bool usesTanh(StringRef approximate) {
  require(approximate == "none" || approximate == "tanh",
          "approximate must be either 'none' or 'tanh', but got '{0}'",
          approximate);
  return approximate == "tanh";
}

constexpr double geluSlope = sqrt2 * inv_sqrtpi, geluCubic = 0.044715;

/// Twice the normal distribution function, less 1.
static Tensor geluGate(const Tensor &x, StringRef approximate) {
  return usesTanh(approximate) ? tanh((x + x * x * x * geluCubic) * geluSlope)
                               : erf(x * (sqrt2 / 2));
}

static Tensor geluBackward(Tensor grad, Tensor x, StringRef approximate) {
  Tensor gate = geluGate(x, approximate);
  Tensor density =
      usesTanh(approximate)
          ? (1 - gate * gate) * (1 + x * x * (3 * geluCubic)) * geluSlope
          : exp(x * x * -0.5) * geluSlope;
  return grad * (0.5 * (1 + gate) + x * 0.5 * density);
}

static Tensor elu(Tensor x, Tensor alpha, Tensor scale, Tensor inputScale) {
  return where(x > 0, x * scale, expm1(x * inputScale) * (alpha * scale));
}

static Tensor eluBackward(Tensor grad, double alpha, double scale,
                          double inputScale, bool isResult, Tensor x) {
  require(!isResult || alpha >= 0,
          "the gradient of an in-place elu needs alpha >= 0, but got {0}",
          alpha);
  Tensor below =
      isResult ? x + alpha * scale : exp(x * inputScale) * (alpha * scale);
  return where(x <= 0, grad * inputScale * below, grad * scale);
}

static Object hardtanh(Tensor x, Tensor low, Tensor high) {
  requireKind(x.dtype(), Reals);
  if (x.is(Floats))
    return call("aten.clamp", {x, low, high});
  require(x.dtype() != DType::U8 ||
              (Object(low).as<double>() > -1 && Object(high).as<double>() > -1),
          "cannot do hardtanh on an unsigned type with negative limits");
  // Eager truncates the limits, where `clamp` would promote.
  return call("aten.clamp", {x, call("int", {low}), call("int", {high})});
}

static Object threshold(Tensor x, Tensor limit, Tensor value) {
  return pointwise(x, Reals, Promotion::Widen, [&](ArrayRef<Tensor> in) {
    return where(in[0] <= checkedCast(limit, in[0].dtype()),
                 checkedCast(value, x.dtype()), in[0]);
  });
}

static Tensor softshrink(Tensor narrow, double lambda) {
  require(lambda >= 0 && lambda <= largestFloat(narrow.dtype()),
          "lambda must be in range [0, {0:e}], but got {1}",
          largestFloat(narrow.dtype()), lambda);
  Tensor x = narrow.widen();
  return where(abs(x) > lambda, x - copysign(fullLike(x, lambda), x), x * 0)
      .to(narrow.dtype());
}

static Tensors halves(const Tensor &x, int64_t dim) {
  require(x.rank() > 0 && demandDivides(2, x.size(dim)),
          "the halving dimension must be even, but dimension {0} of shape {1} "
          "is not",
          dim, x.shape());
  Expr half = floorDiv(x.size(dim), 2);
  return {x.slice(dim, 0, half), x.slice(dim, half, x.size(dim))};
}

static Tensor gluBackward(Tensor grad, Tensor x, int64_t dim) {
  Tensors parts = halves(widenFloats(x), dim);
  Tensor gate = sigmoid(parts[1]), first = gate * grad.widen();
  return cat({first, (1 - gate) * parts[0] * first}, dim).to(x.dtype());
}

static Object prelu(Tensor x, Tensor weight) {
  requireSameDType(x, {weight});
  requireRank("weight", weight, 0, 1);
  Expr channels = x.rank() > 1 ? x.size(1) : 1;
  require(weight.numel() == 1 || weight.numel() == channels,
          "there are {0} parameters, but {1} channels", weight.numel(),
          channels);
  return call("aten._prelu_kernel",
              {x, x.rank() > 1 ? perChannel(weight, x.rank())
                               : weight.reshape(Exprs(x.rank(), 1))});
}

static void addRectifiers(Table &table) {
  using enum Promotion;
  table.pointwise(
      "aten.relu(Tensor self)", Reals, [](Tensor x) { return maximum(x, 0); },
      Exact);
  table.pointwise("aten.relu6(Tensor self)", Reals,
                  [](Tensor x) { return clampTo(x, 0, 6); });
  table.laidOut(
      "aten.hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1)",
      hardtanh);
  table.pointwise("aten.hardtanh_backward(Tensor grad_output, Tensor self, "
                  "Scalar min_val, Scalar max_val)",
                  Floats, [](Tensor grad, Tensor x, Tensor low, Tensor high) {
                    return where((x <= low) | (x >= high), 0, grad);
                  });
  table.laidOut("aten.threshold(Tensor self, Scalar threshold, Scalar value)",
                threshold);
  // Eager lays the result out by `self` first.
  table.laidOut(
      "aten.threshold_backward(Tensor grad_output, Tensor self, "
      "Scalar threshold)",
      [](Tensor grad, Tensor x, Tensor limit) {
        return pointwise({x, grad}, Reals, Widen, [&](ArrayRef<Tensor> in) {
          return where(in[0] <= checkedCast(limit, in[0].dtype()), 0, in[1]);
        });
      });
  auto leaky = [](Tensor x, Tensor slope) {
    return where(x > 0, x, x * slope);
  };
  table.pointwise("aten.leaky_relu(Tensor self, Scalar negative_slope=0.01)",
                  Floats, leaky);
  table.laidOut("aten.leaky_relu_backward(Tensor grad_output, Tensor self, "
                "Scalar negative_slope, bool self_is_result)",
                [](Tensor grad, Tensor x, Tensor slope) {
                  return pointwise(
                      {x, grad}, Floats, Widen, [&](ArrayRef<Tensor> in) {
                        return where(in[0] > 0, in[1],
                                     in[1] * checkedCast(slope, in[1].dtype()));
                      });
                });
  table.laidOut("aten.prelu(Tensor self, Tensor weight)", prelu);
  table.pointwise("aten._prelu_kernel(Tensor self, Tensor weight)", Floats,
                  leaky);
  table.pointwise("aten._prelu_kernel_backward(Tensor grad_output, Tensor "
                  "self, Tensor weight)",
                  Floats, [](Tensor grad, Tensor x, Tensor weight) {
                    return Tensors{where(x > 0, grad, weight * grad),
                                   where(x > 0, 0, x * grad)};
                  });
}

static void addPiecewise(Table &table) {
  table.pointwise("aten.hardsigmoid(Tensor self)", Floats,
                  [](Tensor x) { return clampTo(x + 3, 0, 6) / 6; });
  table.pointwise("aten.hardsigmoid_backward(Tensor grad_output, Tensor self)",
                  Floats, [](Tensor grad, Tensor x) {
                    return where(abs(x) < 3, grad * (1.0 / 6), 0);
                  });
  table.pointwise("aten.hardswish(Tensor self)", Floats,
                  [](Tensor x) { return x * clampTo(x + 3, 0, 6) / 6; });
  table.pointwise("aten.hardswish_backward(Tensor grad_output, Tensor self)",
                  Floats, [](Tensor grad, Tensor x) {
                    return where(x <= -3, 0,
                                 where(x < 3, grad * (x / 3 + 0.5), grad));
                  });
  table.pointwise(
      "aten.hardshrink(Tensor self, Scalar lambd=0.5)", Floats,
      [](Tensor x, Tensor lambda) { return where(abs(x) <= lambda, 0, x); },
      Promotion::Exact);
  table.pointwise("aten.softshrink(Tensor self, Scalar lambd=0.5)", Floats,
                  softshrink, Promotion::Exact);
  table.pointwise(
      "aten.hardshrink_backward|aten.softshrink_backward(Tensor grad_output, "
      "Tensor self, Scalar lambd)",
      Floats,
      [](Tensor grad, Tensor x, Tensor lambda) {
        return where(abs(x) <= lambda, 0, grad);
      },
      Promotion::Exact);
}

static void addExponentials(Table &table) {
  table.pointwise("aten.elu(Tensor self, Scalar alpha=1, Scalar scale=1, "
                  "Scalar input_scale=1)",
                  Floats, elu);
  table.pointwise(
      "aten.elu_backward(Tensor grad_output, Scalar alpha, Scalar scale, "
      "Scalar input_scale, bool is_result, Tensor self_or_result)",
      Floats, eluBackward);
  table.pointwise("aten.celu(Tensor self, Scalar alpha=1.0)", Floats,
                  [](Tensor x, double alpha) {
                    require(alpha != 0, "alpha cannot be 0");
                    return elu(x, alpha, 1, 1 / alpha);
                  });
  table.pointwise("aten.selu(Tensor self)", Floats, [](Tensor x) {
    return elu(x, 1.6732632423543772, 1.0507009873554805, 1);
  });
  table.pointwise(
      "aten.softplus(Tensor self, Scalar beta=1, Scalar threshold=20)", Floats,
      [](Tensor x, Tensor beta, Tensor threshold) {
        return where(x * beta > threshold, x, log1p(exp(x * beta)) / beta);
      });
  table.pointwise(
      "aten.softplus_backward(Tensor grad_output, Tensor self, "
      "Scalar beta, Scalar threshold)",
      Floats, [](Tensor grad, Tensor x, Tensor beta, Tensor threshold) {
        return where(x * beta > threshold, grad, grad * sigmoid(x * beta));
      });
  table.add("aten.log_sigmoid|torch.logsigmoid(Tensor self)",
            [](Tensor x) { return logSigmoid(widenFloats(x)).to(x.dtype()); });
  table.add("aten.log_sigmoid_forward(Tensor self)", [](Tensor x) {
    Tensor wide = widenFloats(x);
    return Tensors{logSigmoid(wide).to(x.dtype()),
                   exp(-abs(wide)).to(x.dtype())};
  });
  table.add("aten.log_sigmoid_backward(Tensor grad_output, Tensor self, Tensor "
            "buffer)",
            [](Tensor grad, Tensor x) {
              return (grad.widen() * sigmoid(-widenFloats(x))).to(x.dtype());
            });
}

static void addGates(Table &table) {
  table.pointwise("aten.sigmoid(Tensor self)", Inexact, sigmoid,
                  Promotion::ToFloat);
  table.pointwise("aten.sigmoid_backward(Tensor grad_output, Tensor output)",
                  Inexact, [](Tensor grad, Tensor y) {
                    return y.is(Complexes) ? grad * conj((1 - y) * y)
                                           : grad * (1 - y) * y;
                  });
  table.pointwise("aten.tanh_backward(Tensor grad_output, Tensor output)",
                  Inexact,
                  [](Tensor grad, Tensor y) { return grad * conj(1 - y * y); });
  table.pointwise("aten.silu(Tensor self)", Inexact,
                  [](Tensor x) { return x / (1 + exp(-x)); });
  table.pointwise("aten.silu_backward(Tensor grad_output, Tensor self)", Floats,
                  [](Tensor grad, Tensor x) {
                    Tensor gate = sigmoid(x);
                    return grad * gate * (1 + x * (1 - gate));
                  });
  table.pointwise("aten.gelu(Tensor self, *, str approximate='none')", Floats,
                  [](Tensor x, StringRef approximate) {
                    return x * 0.5 * (1 + geluGate(x, approximate));
                  });
  table.pointwise("aten.gelu_backward(Tensor grad_output, Tensor self, *, str "
                  "approximate='none')",
                  Floats, geluBackward);
  table.pointwise("aten.mish(Tensor self)", Floats,
                  [](Tensor x) { return x * tanh(log1p(exp(x))); });
  table.pointwise("aten.mish_backward(Tensor grad_output, Tensor self)", Floats,
                  [](Tensor grad, Tensor x) {
                    Tensor gate = tanh(log1p(exp(x)));
                    return grad * (gate + x * sigmoid(x) * (1 - gate * gate));
                  });
  table.laidOut("aten.glu(Tensor self, int dim=-1)", [](Tensor x, int64_t dim) {
    return pointwise(
        halves(x, dim), Floats, Promotion::Widen,
        [](ArrayRef<Tensor> in) { return in[0] * sigmoid(in[1]); });
  });
  table.add("aten.glu_backward(Tensor grad_output, Tensor self, int dim)",
            gluBackward);
}

void addActivations(Table &table) {
  addRectifiers(table);
  addPiecewise(table);
  addExponentials(table);
  addGates(table);
}

} // namespace thunderc::importer
