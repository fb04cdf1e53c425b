//===- Distributions.cpp - Samples with a parameter each ------------------===//

#include "Operations/Along.h"
#include "Operations/Random/Generator.h"
#include "Operations/Requirements.h"
#include "Values/Loops.h"
#include "Values/Precision.h"

namespace thunderc::importer {

static Tensor multinomial(Tensor weights, Expr count, bool replaces) {
  requireRank("the probabilities", weights, 1, 2);
  requireKind(weights.dtype(), Floats);
  int64_t last = weights.rank() - 1;
  require(demandLess(0, count), "cannot sample n_sample <= 0 samples");
  require(demandLess(0, weights.size(last)) &&
              (replaces || demandAtMost(count, weights.size(last))),
          "cannot sample {0} of {1} categories{2}", count, weights.size(last),
          replaces ? "" : " without replacement");
  Tensor wide = weights.to(DType::F64);
  assertAll(isfinite(weights) & (weights >= 0),
            "probability tensor contains either `inf`, `nan` or element < 0");
  assertAll(amax(weights, last) > 0,
            "invalid multinomial distribution (sum of probabilities <= 0)");
  // In a race of exponential clocks, each wins as often as its rate says.
  if (!replaces && count != 1)
    return builder().argsort(wide / randomExponential(wide.shape()), last,
                             /*descending=*/true, count);
  Tensor ends = builder().scan(Combiner::Sum, wide, last);
  Tensor total = ends.slice(last, ends.size(last) - 1, ends.size(last));
  Tensor points =
      randomUniform(replaced(ends.shape(), last, count), DType::F64) * total;
  return minimum(searchSorted(ends, points, /*right=*/true),
                 ends.size(last) - 1);
}

static Tensor any(const Tensor &flags) {
  return sum(flags, reducedDims(flags, {}));
}

/// Proposes until every element that `waits` has had a proposal accepted.
static Tensor byRejection(const Tensor &waits,
                          function_ref<std::pair<Tensor, Tensor>()> propose) {
  return repeatWhile([](ArrayRef<Tensor> state) { return any(state[1]); },
                     {full(waits.shape(), 0, DType::F64), waits},
                     [&](ArrayRef<Tensor> state) {
                       auto [proposal, isAccepted] = propose();
                       return Tensors{where(state[1], proposal, state[0]),
                                      state[1] & ~isAccepted};
                     })[0];
}

/// By Marsaglia and Tsang's method, in f64.
static Tensor gamma(const Tensor &given) {
  requireKind(given.dtype(), Floats);
  ArrayRef<Expr> shape = given.shape();
  Tensor alpha = given.to(DType::F64), isSmall = alpha < 1;
  Tensor d = where(isSmall, alpha + 1, alpha) - 1.0 / 3;
  Tensor isValid = (alpha > 0) & isfinite(alpha);
  Tensor drawn = byRejection(isValid, [&] {
    Tensor x = randomNormal(shape, DType::F64), y = 1 + x * rsqrt(9 * d);
    Tensor v = y * y * y;
    return std::pair(d * v, (y > 0) & (-randomExponential(shape) <
                                       0.5 * x * x + d * (1 - v + log(v))));
  });
  drawn = where(isSmall, drawn * exp(-randomExponential(shape) / alpha), drawn);
  return where(isValid, drawn, maximum(alpha, 0));
}

/// Eager keeps these samples above 0.
static Tensor positive(const Tensor &x, DType dtype) {
  return maximum(x, smallestNormal(dtype)).to(dtype);
}

static Tensor dirichlet(Tensor alpha) {
  require(!isHalf(alpha.dtype()), "not implemented for dtype {0}",
          alpha.dtype());
  Tensor parts = positive(gamma(alpha), DType::F64);
  return minimum(
      positive(parts / sum(parts, -1, /*keepdim=*/true), alpha.dtype()),
      1 - epsilonOf(alpha.dtype()) / 2);
}

static Tensor poisson(Tensor given) {
  constexpr double largeRate = 10;
  requireKind(given.dtype(), Floats);
  assertAll(given >= 0,
            "invalid Poisson rate, expected rate to be non-negative");
  ArrayRef<Expr> shape = given.shape();
  Tensor rate = given.to(DType::F64), isSmall = rate < largeRate;
  // A small one counts the arrivals within its time.
  Tensor arrivals =
      repeatWhile([](ArrayRef<Tensor> state) { return any(state[1] > 0); },
                  {fullLike(rate, 0), where(isSmall, rate, 0)},
                  [&](ArrayRef<Tensor> state) {
                    Tensor left = state[1] - randomExponential(shape);
                    return Tensors{state[0] + (left > 0), left};
                  })[0];
  // A large one takes Hoermann's transformed rejection.
  Tensor b = 0.931 + 2.53 * sqrt(rate), a = -0.059 + 0.02483 * b;
  Tensor large = byRejection(~isSmall & isfinite(rate), [&] {
    Tensor u = randomUniform(shape, DType::F64) - 0.5, edge = 0.5 - abs(u);
    Tensor v = randomUniform(shape, DType::F64);
    Tensor k = floor((2 * a / edge + b) * u + rate + 0.43);
    Tensor height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
    Tensor isSure = (edge >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2));
    return std::pair(
        k, isSure | ((k >= 0) & ((edge >= 0.013) | (v <= edge)) &
                     (log(height) <= k * log(rate) - rate - lgamma(k + 1))));
  });
  return where(isSmall, arrivals, where(isfinite(rate), large, rate))
      .to(given.dtype());
}

/// The median of n uniform numbers has a beta distribution, and tells on which
/// side of p half of them lie.
static Tensor binomial(Tensor count, Tensor probability) {
  requireKind(count.dtype(), Floats);
  requireSameDType(count, {probability});
  Exprs shape = broadcastShape({count, probability});
  Tensor trials = floor(count.to(DType::F64)).expand(shape);
  Tensor drawn = repeatWhile(
      [](ArrayRef<Tensor> state) { return any(state[1] > 0); },
      {fullLike(trials, 0), where(isfinite(trials), trials, 0),
       probability.to(DType::F64).expand(shape)},
      [&](ArrayRef<Tensor> state) {
        const Tensor &n = state[1], &p = state[2];
        Tensor rank = floor(n / 2) + 1, lower = gamma(rank);
        Tensor median = lower / (lower + gamma(n + 1 - rank));
        Tensor isBelow = (median < p) & (n > 0);
        return Tensors{state[0] + where(isBelow, rank, 0),
                       where(isBelow, n - rank, rank - 1),
                       where(isBelow, (p - median) / (1 - median), p / median)};
      })[0];
  return where(isnan(probability), notANumber, drawn).to(count.dtype());
}

void addDistributions(Table &table) {
  table.add("aten.multinomial|thunder.multinomial(Tensor self, SymInt "
            "num_samples, bool replacement=False, Generator? generator=None)",
            multinomial);
#define OPERANDS "(Tensor self, Generator? generator=None)"
  table.add("aten._standard_gamma" OPERANDS,
            [](Tensor alpha) { return positive(gamma(alpha), alpha.dtype()); });
  table.add("aten._sample_dirichlet" OPERANDS, dirichlet);
  table.add("aten.poisson" OPERANDS, poisson);
#undef OPERANDS
  table.add(
      "aten.binomial(Tensor count, Tensor prob, Generator? generator=None)",
      binomial);
}

} // namespace thunderc::importer
