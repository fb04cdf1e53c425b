//===- Scans.cpp - Running sums, products and extremes --------------------===//

#include "Operations/Along.h"
#include "Operations/Requirements.h"

namespace thunderc::importer {

/// A scan for which there is no combiner. Each round joins the totals that lie
/// twice as far apart as in the round before.
static Tensor scanByDoubling(const char *join, Tensor x, int64_t dim) {
  Expr size = x.size(dim);
  for (int64_t step = 1, limit = limitOf(size); step < limit; step *= 2) {
    Expr gap = min(size, step);
    x = cat({x.slice(dim, 0, gap),
             call(join, {x.slice(dim, 0, size - gap), x.slice(dim, gap, size)})
                 .as<Tensor>()},
            dim);
  }
  return x;
}

static Tensor scan(Combiner combiner, const Tensor &x, int64_t dim) {
  dim = wrapDim(dim, x.rank());
  if (x.rank() == 0)
    return x.value();
  if (combiner != Combiner::Prod || !x.is(Complexes))
    return builder().scan(combiner, x, dim);
  // Eager starts from 1, and multiplies in double precision.
  Tensor one = full(replaced(x.shape(), dim, 1), 1, DType::C128);
  return scanByDoubling("aten.mul", cat({one, x}, dim), dim)
      .slice(dim, 1, x.size(dim) + 1)
      .to(x.dtype());
}

/// Of equal extremes, and of NaNs, eager reports the last.
static Tensors runningExtreme(Combiner combiner, const Tensor &x, int64_t dim) {
  Tensor extreme = scan(combiner, x, dim);
  Tensor own = positions(x.shape(), dim);
  if (provablyLessEqual(x.size(dim), INT32_MAX / 2))
    own = own.to(DType::I32);
  auto latest = [&](const Tensor &keys) {
    return scan(Combiner::Max, where((x == extreme) | isnan(x), keys, 0), dim);
  };
  if (!x.is(Floats))
    return {extreme, latest(own).to(DType::I64)};
  // Equal floats may be zeros of either sign, so a place carries that along.
  Tensor key = latest(own + own + signbit(x).to(own.dtype()));
  Tensor sign = (1 - 2 * (key & 1)).to(x.dtype());
  return {copysign(extreme, sign), (key >> 1).to(DType::I64)};
}

/// No one shift keeps every prefix from underflowing.
static Tensor logCumSumExp(Tensor x, int64_t dim) {
  requireKind(x.dtype(), Inexact);
  require(x.is(Floats), "complex dtypes are not supported");
  return scanByDoubling("aten.logaddexp", x.widen(), dim).to(x.dtype());
}

/// The powers of each element from 0 up, along a new last dimension.
static Tensor powers(const Tensor &x, const Expr &count) {
  Exprs shape(x.shape());
  shape.push_back(count);
  Tensor factors = where(positions(shape, -1) == 0, 1,
                         x.to(accumulatorType(x)).unsqueeze(-1));
  return scan(Combiner::Prod, factors, -1);
}

void addScans(Table &table) {
  auto total = [&](StringRef schema, Combiner combiner) {
    table.add(schema, [=](Tensor x, int64_t dim, MaybeDType dtype) {
      return scan(combiner, x.to(accumulatorType(x, dtype)), dim);
    });
  };
  total("aten.cumsum(Tensor self, int dim, *, ScalarType? dtype=None)",
        Combiner::Sum);
  total("aten.cumprod(Tensor self, int dim, *, ScalarType? dtype=None)",
        Combiner::Prod);
  table.add("aten.cummax(Tensor self, int dim)", [](Tensor x, int64_t dim) {
    return runningExtreme(Combiner::Max, x, dim);
  });
  table.add("aten.cummin(Tensor self, int dim)", [](Tensor x, int64_t dim) {
    return runningExtreme(Combiner::Min, x, dim);
  });
  table.add("aten.logcumsumexp|aten._logcumsumexp(Tensor self, int dim)",
            logCumSumExp);
  table.add("aten.vander(Tensor x, int? N=None, bool increasing=False)",
            [](Tensor x, std::optional<Expr> given, bool increasing) {
              requireRank("x", x, 1, 1);
              Expr count = given.value_or(x.size(0));
              require(demandAtMost(0, count),
                      "N must not be negative, but is {0}", count);
              Tensor result = powers(x, count);
              return increasing ? result : Tensor(builder().flip(result, 1));
            });
  table.add("aten.linalg_vander(Tensor x, *, SymInt? N=None)",
            [](Tensor x, std::optional<Expr> given) {
              require(!x.is(Bools) && !isHalf(x.dtype()),
                      "not implemented for dtype {0}", x.dtype());
              Expr count = given.value_or(x.size(-1));
              require(demandLess(1, count),
                      "N must be greater than 1, but is {0}", count);
              return powers(atLeast1d(x), count);
            });
}

} // namespace thunderc::importer
