//===- Losses.cpp - Loss functions and their gradients --------------------===//

#include "Operations/Layers/Losses.h"

#include <numbers>

namespace thunderc::importer {

Tensor reduceLosses(const Tensor &losses, int64_t reduction) {
  require(reduction >= None && reduction <= Sum, "{0} is not a valid reduction",
          reduction);
  if (reduction == None)
    return losses;
  Ints dims = dimRange(0, losses.rank());
  if (reduction == Sum)
    return sum(losses, dims);
  return meanOver(widenFloats(losses), dims).to(losses.dtype());
}

/// The reduction of a function of two elements.
static Tensor pairLoss(const Tensor &x, const Tensor &y, int64_t reduction,
                       function_ref<Tensor(Tensor, Tensor)> loss) {
  Object losses =
      pointwise({x, y}, Floats, Promotion::Widen,
                [&](ArrayRef<Tensor> in) { return loss(in[0], in[1]); });
  return reduceLosses(losses.as<Tensor>(), reduction);
}

/// The gradient of each element's loss.
static Tensor share(const Tensor &grad, const Tensor &x, int64_t reduction) {
  return reduction == Mean ? grad / x.numel() : grad;
}

static Tensor weighted(const Tensor &x, const MaybeTensor &weight) {
  return weight ? x * weight->to(x.dtype()).expand(x.shape()) : x;
}

//===----------------------------------------------------------------------===//
// Classes
//===----------------------------------------------------------------------===//

namespace {

/// The class of each sample, and how much the sample counts.
struct Targets {
  Targets(const Tensor &x, const Tensor &target, const MaybeTensor &weight,
          int64_t ignored);

  int64_t classDim;
  Tensor counts, classes, weights;
};

} // namespace

static int64_t classDimension(const Tensor &x, const MaybeTensor &weight) {
  require(x.rank() > 0, "expected an input of 1 or more dimensions");
  int64_t dim = x.rank() > 1;
  requireSameDType(x, {weight});
  requireShape("weight", weight, x.size(dim));
  return dim;
}

Targets::Targets(const Tensor &x, const Tensor &target,
                 const MaybeTensor &weight, int64_t ignored)
    : classDim(classDimension(x, weight)) {
  require(target.dtype() == DType::I64 || target.dtype() == DType::U8,
          "expected a target of dtype torch.int64, but got {0}",
          target.dtype());
  Exprs shape(x.shape());
  shape.erase(shape.begin() + classDim);
  Tensor given =
      (x.rank() == 1 && target.numel() == 1 ? target.reshape({}) : target)
          .to(DType::I64);
  requireShape("target", given, shape);
  counts = given != ignored;
  classes = checkedIndex(where(counts, given, 0), x.size(classDim),
                         /*wrapNegative=*/false);
  weights =
      weight ? Tensor(builder().gather(weight->widen(), shape, classes.value()))
             : full(shape, 1, computeType(x.dtype()));
  weights = where(counts, weights, 0);
}

/// The loss and the total weight. `smoothing` moves that much of each target's
/// probability to all the classes alike.
static Tensors likelihoodLoss(const Tensor &x, const Tensor &target,
                              const MaybeTensor &weight, int64_t reduction,
                              int64_t ignored, double smoothing = 0) {
  Targets targets(x, target, weight, ignored);
  ArrayRef<Expr> shape = targets.classes.shape();
  Tensors indices;
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim)
    indices.push_back(positions(shape, dim));
  indices.insert(indices.begin() + targets.classDim, targets.classes);
  Tensor losses =
      targets.weights *
      -Tensor(builder().gather(widenFloats(x), shape, valuesOf(indices)));
  if (smoothing > 0) {
    Tensor all = x.widen();
    if (weight)
      all = all * (x.rank() > 1 ? perChannel(*weight, x.rank()) : *weight);
    losses =
        losses * (1 - smoothing) - meanOver(all, targets.classDim) * smoothing;
  }
  Tensor loss = reduceLosses(where(targets.counts, losses, 0),
                             reduction == Mean ? Sum : reduction);
  Tensor total = reduction == None && x.rank() > 1
                     ? Tensor(0)
                     : reduceLosses(targets.weights, Sum);
  return {(reduction == Mean ? loss / total : loss).to(x.dtype()),
          total.to(x.dtype())};
}

static Tensor likelihoodBackward(Tensor grad, Tensor x, Tensor target,
                                 MaybeTensor weight, int64_t reduction,
                                 int64_t ignored, Tensor total) {
  Targets targets(x, target, weight, ignored);
  if (reduction == None && x.rank() > 1)
    requireShape("grad_output", grad, target.shape());
  else
    grad = grad.reshape({});
  Tensor shares = -widenFloats(grad);
  if (reduction == Mean)
    shares = shares / total.reshape({}).widen();
  int64_t dim = targets.classDim;
  return where(
             positions(x.shape(), dim) == targets.classes.unsqueeze(dim),
             where(targets.counts, shares * targets.weights, 0).unsqueeze(dim),
             0)
      .to(x.dtype());
}

static Tensor crossEntropy(Tensor x, Tensor target, MaybeTensor weight,
                           int64_t reduction, int64_t ignored,
                           double smoothing) {
  require(smoothing <= 1,
          "label_smoothing must be between 0.0 and 1.0, but got {0}",
          smoothing);
  int64_t dim = classDimension(x, weight);
  auto logs = call("aten.log_softmax", {x, dim}).as<Tensor>();
  if (target.shape() != x.shape())
    return likelihoodLoss(logs, target, weight, reduction, ignored,
                          smoothing)[0];

  require(target.is(Floats) && ignored < 0,
          "a target of the input's shape must hold probabilities, and excludes "
          "ignore_index");
  Tensor shares = target.widen();
  if (smoothing > 0)
    shares = shares * (1 - smoothing) + Tensor(smoothing) / x.size(dim);
  if (weight)
    shares = shares * (x.rank() > 1 ? perChannel(*weight, x.rank()) : *weight);
  return reduceLosses(-sum(logs.widen() * shares, dim), reduction)
      .to(commonType({x, target}));
}

static void addClassLosses(Table &table) {
#define OPERANDS                                                               \
  "Tensor self, Tensor target, Tensor? weight=None, int reduction=Mean, "      \
  "SymInt ignore_index=-100"
  table.add("aten.nll_loss|aten.nll_loss2d|aten.nll_loss_nd(" OPERANDS ")",
            [](Tensor x, Tensor target, MaybeTensor weight, int64_t reduction,
               int64_t ignored) {
              return likelihoodLoss(x, target, weight, reduction, ignored)[0];
            });
  table.add("aten.nll_loss_forward|aten.nll_loss2d_forward(" OPERANDS ")",
            [](Tensor x, Tensor target, MaybeTensor weight, int64_t reduction,
               int64_t ignored) {
              return likelihoodLoss(x, target, weight, reduction, ignored);
            });
  table.add("aten.nll_loss_backward|aten.nll_loss2d_backward(Tensor "
            "grad_output, " OPERANDS ", Tensor total_weight)",
            likelihoodBackward);
  table.add("aten.cross_entropy_loss(" OPERANDS ", float label_smoothing=0.0)",
            crossEntropy);
#undef OPERANDS
}

//===----------------------------------------------------------------------===//
// Element by element
//===----------------------------------------------------------------------===//

static Tensor binaryCrossEntropy(Tensor x, Tensor target, MaybeTensor weight,
                                 int64_t reduction) {
  requireSameDType(x, {target});
  requireShape("target", target, x.shape());
  builder().check((x >= 0) & (x <= 1) & (target >= 0) & (target <= 1),
                  FailureKind::Assertion,
                  "all elements of input and target should be between 0 and 1");
  return pairLoss(x, target, reduction, [&](Tensor p, Tensor y) {
    return weighted(
        (y - 1) * maximum(log1p(-p), -100) - y * maximum(log(p), -100), weight);
  });
}

static Tensor logitCrossEntropy(Tensor x, Tensor target, MaybeTensor weight,
                                MaybeTensor positive, int64_t reduction) {
  return pairLoss(target, x, reduction, [&](Tensor y, Tensor logit) {
    Tensor logs = logSigmoid(logit);
    if (positive)
      logs = logs * (weighted(y, positive->widen() - 1) + 1);
    return weighted((1 - y) * logit - logs, weight);
  });
}

static Tensor poissonLoss(Tensor x, Tensor target, bool isLog, bool stirling,
                          double eps, int64_t reduction) {
  x = x.to(floatType(commonType({x, target})));
  return pairLoss(x, target, reduction, [&](Tensor rate, Tensor y) {
    Tensor loss = isLog ? exp(rate) - y * rate : rate - y * log(rate + eps);
    if (!stirling)
      return loss;
    return loss + where(y <= 1, 0,
                        y * log(y) - y + 0.5 * log(2 * std::numbers::pi * y));
  });
}

#define OPERANDS "(Tensor self, Tensor target, "
#define GRADIENT "_backward(Tensor grad_output, Tensor self, Tensor target, "

static void addRegressionLosses(Table &table) {
  // `slope` takes the error, and the parameters that follow `reduction`.
  auto addGradient = [&](StringRef schema, auto slope) {
    table.add(schema, [=](ArrayRef<Object> all) {
      auto grad = all[0].as<Tensor>(), x = all[1].as<Tensor>();
      Tensor error = widenFloats(x) - all[2].as<Tensor>();
      return (slope(error, all.drop_front(4)) *
              share(grad.widen(), x, all[3].as<int64_t>()))
          .to(x.dtype());
    });
  };
  table.laidOut("aten.mse_loss" OPERANDS "int reduction=Mean)",
                [](Tensor x, Tensor target, int64_t reduction) {
                  return pairLoss(x, target, reduction, [](Tensor a, Tensor b) {
                    return (a - b) * (a - b);
                  });
                });
  addGradient("aten.mse_loss" GRADIENT "int reduction)",
              [](Tensor error, ArrayRef<Object>) { return 2 * error; });
  table.laidOut("aten.l1_loss" OPERANDS "int reduction=Mean)",
                [](Tensor x, Tensor target, int64_t reduction) {
                  return reduceLosses(abs(x - target), reduction);
                });
  table.laidOut(
      "aten.smooth_l1_loss" OPERANDS "int reduction=Mean, float beta=1.0)",
      [](Tensor x, Tensor target, int64_t reduction, double beta) {
        require(beta >= 0, "beta must not be negative, but got {0}", beta);
        return pairLoss(x, target, reduction, [&](Tensor a, Tensor b) {
          Tensor z = abs(a - b);
          return where(z < beta, 0.5 * z * z / beta, z - 0.5 * beta);
        });
      });
  addGradient("aten.smooth_l1_loss" GRADIENT "int reduction, float beta)",
              [](Tensor error, ArrayRef<Object> rest) {
                auto beta = rest[0].as<double>();
                return where(abs(error) >= beta, sign(error), error / beta);
              });
  table.laidOut(
      "aten.huber_loss" OPERANDS "int reduction=Mean, float delta=1.0)",
      [](Tensor x, Tensor target, int64_t reduction, double delta) {
        require(delta > 0, "delta must be positive, but got {0}", delta);
        return pairLoss(x, target, reduction, [&](Tensor a, Tensor b) {
          Tensor z = abs(a - b);
          return where(z < delta, 0.5 * z * z, delta * (z - 0.5 * delta));
        });
      });
  addGradient("aten.huber_loss" GRADIENT "int reduction, float delta)",
              [](Tensor error, ArrayRef<Object> rest) {
                auto delta = rest[0].as<double>();
                return minimum(maximum(error, -delta), delta);
              });
  table.laidOut("aten.poisson_nll_loss(Tensor input, Tensor target, bool "
                "log_input, bool full, float eps, int reduction)",
                poissonLoss);
}

static void addProbabilityLosses(Table &table) {
  table.laidOut("aten.binary_cross_entropy" OPERANDS
                "Tensor? weight=None, int reduction=Mean)",
                binaryCrossEntropy);
  table.pointwise("aten.binary_cross_entropy" GRADIENT
                  "Tensor? weight=None, int reduction=Mean)",
                  Floats,
                  [](Tensor grad, Tensor p, Tensor y, MaybeTensor weight,
                     int64_t reduction) {
                    return weighted((p - y) / maximum((1 - p) * p, 1e-12F) *
                                        share(grad, p, reduction),
                                    weight);
                  });
  table.laidOut("aten.binary_cross_entropy_with_logits" OPERANDS
                "Tensor? weight=None, Tensor? pos_weight=None, int "
                "reduction=Mean)",
                logitCrossEntropy);
  table.laidOut(
      "aten.kl_div" OPERANDS "int reduction=Mean, *, bool log_target=False)",
      [](Tensor x, Tensor target, int64_t reduction, bool isLog) {
        return pairLoss(target, x, reduction, [&](Tensor y, Tensor logs) {
          return isLog ? exp(y) * (y - logs)
                       : where(y == 0, 0, y * log(y)) - y * logs;
        });
      });
}

static void addMarginLosses(Table &table) {
  table.laidOut("aten.soft_margin_loss" OPERANDS "int reduction=Mean)",
                [](Tensor x, Tensor target, int64_t reduction) {
                  return pairLoss(x, target, reduction, [](Tensor a, Tensor y) {
                    return log1p(exp(-a * y));
                  });
                });
  table.pointwise("aten.soft_margin_loss" GRADIENT "int reduction)", Floats,
                  [](Tensor grad, Tensor x, Tensor y, int64_t reduction) {
                    return -y * sigmoid(-x * y) * share(grad, x, reduction);
                  });
  table.laidOut("aten.hinge_embedding_loss" OPERANDS
                "float margin=1.0, int reduction=Mean)",
                [](Tensor x, Tensor y, double margin, int64_t reduction) {
                  return reduceLosses(where(y != 1, maximum(margin - x, 0), 0) +
                                          where(y != -1, x, 0),
                                      reduction);
                });
#define PAIR                                                                   \
  "(Tensor input1, Tensor input2, Tensor target, float margin=0.0, int "       \
  "reduction=Mean)"
  table.laidOut("aten.margin_ranking_loss" PAIR, [](Tensor a, Tensor b,
                                                    Tensor y, double margin,
                                                    int64_t reduction) {
    require(a.rank() == y.rank() && b.rank() == y.rank(),
            "expected operands of one rank, but got shapes {0}, {1} and {2}",
            a.shape(), b.shape(), y.shape());
    return reduceLosses(maximum(-y * (a - b) + margin, 0), reduction);
  });
  table.add("aten.cosine_embedding_loss" PAIR, [](Tensor a, Tensor b, Tensor y,
                                                  double margin,
                                                  int64_t reduction) {
    requireRank("target", y, 0, 1);
    requireRank("input1", a, y.rank() + 1, y.rank() + 1);
    requireRank("input2", b, a.rank(), a.rank());
    auto inner = [](const Tensor &u, const Tensor &v) {
      return call("aten.sum", {u * v, Ints{-1}}).as<Tensor>();
    };
    Tensor cosine =
        inner(a, b) / sqrt((inner(a, a) + 1e-12) * (inner(b, b) + 1e-12));
    return reduceLosses(where(y == 1, 1 - cosine,
                              where(y == -1, maximum(cosine - margin, 0), 0)),
                        reduction);
  });
#undef PAIR
  table.add(
      "aten.triplet_margin_loss(Tensor anchor, Tensor positive, Tensor "
      "negative, float margin=1.0, float p=2, float eps=1e-06, bool "
      "swap=False, int reduction=Mean)",
      [](Tensor anchor, Tensor positive, Tensor negative, double margin,
         double p, double eps, bool swap, int64_t reduction) {
        auto distance = [&](const Tensor &a, const Tensor &b) {
          requireRank("each operand", b, a.rank(), a.rank());
          return call("aten.pairwise_distance", {a, b, p, eps}).as<Tensor>();
        };
        Tensor far = distance(anchor, negative);
        if (swap)
          far = minimum(far, distance(positive, negative));
        return reduceLosses(
            maximum(margin + distance(anchor, positive) - far, 0), reduction);
      });
}

#undef OPERANDS
#undef GRADIENT

void addLosses(Table &table) {
  addClassLosses(table);
  addRegressionLosses(table);
  addProbabilityLosses(table);
  addMarginLosses(table);
}

} // namespace thunderc::importer
