//===- Scans.cpp - Running totals, differences and trapezoids -------------===//

#include "Operations/Along.h"

#include <cmath>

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
  if (provablyLessEqual(x.size(dim), INT32_MAX))
    own = own.to(DType::I32);
  Tensor places =
      scan(Combiner::Max, where((x == extreme) | isnan(x), own, 0), dim)
          .to(DType::I64);
  // Equal floats may be zeros of either sign.
  if (x.is(Floats) && x.rank() > 0 && x.numel() != 0)
    extreme = gatherAlong(x, wrapDim(dim, x.rank()), places);
  return {extreme, places};
}

/// No one shift keeps every prefix from underflowing.
static Tensor logCumSumExp(Tensor x, int64_t dim) {
  requireKind(x.dtype(), Inexact);
  require(x.is(Floats), "complex dtypes are not supported");
  return scanByDoubling("aten.logaddexp", x.widen(), dim).to(x.dtype());
}

/// Applies `operation` to each element along `dim` and the one before it.
static Tensor withPrevious(const char *operation, const Tensor &x,
                           int64_t dim) {
  Expr count = max(x.size(dim) - 1, 0), first = x.size(dim) != 0;
  return call(operation,
              {x.slice(dim, first, first + count), x.slice(dim, 0, count)})
      .as<Tensor>();
}

static Tensor diff(Tensor x, int64_t times, int64_t dim,
                   std::optional<Tensor> before, std::optional<Tensor> after) {
  require(x.rank() > 0, "the input must be at least one-dimensional");
  require(times >= 0, "order must be non-negative but got {0}", times);
  if (times == 0)
    return layoutLike(x, x);
  Tensors pieces{x};
  if (before)
    pieces.insert(pieces.begin(), *before);
  if (after)
    pieces.push_back(*after);
  x = pieces.size() > 1 ? cat(pieces, dim) : x;
  for (; times > 0 && x.size(dim) != 0; --times)
    x = withPrevious(x.is(Bools) ? "aten.logical_xor" : "aten.sub", x, dim);
  return x;
}

/// Twice the areas between the samples, which are at `places`.
static Tensor trapezoids(const Tensor &y, Tensor places, int64_t dim) {
  requireKind(y.dtype(), Numbers);
  dim = wrapDim(dim, y.rank()) - y.rank();
  if (places.rank() == 1) {
    require(demandEqual(places.size(0), y.size(dim)),
            "there must be one x value for each of {0} sample points, but got "
            "{1}",
            y.size(dim), places.size(0));
    places = padRank(places, -dim);
  }
  while (places.rank() < y.rank())
    places = places.unsqueeze(0);
  return withPrevious("aten.add", y, dim) *
         withPrevious("aten.sub", places, dim);
}

/// With eager's own formulas, on which overflows and infinities depend.
static void addTrapezoids(Table &table) {
  auto total = [](const Tensor &x, int64_t dim) {
    return sum(x.to(accumulatorType(x)), dim);
  };
  auto running = [](const Tensor &x, int64_t dim) {
    return scan(Combiner::Sum, x.to(accumulatorType(x)), dim);
  };
#define SAMPLED ".x(Tensor y, Tensor x, *, int dim=-1)"
#define EVEN ".dx(Tensor y, *, Scalar dx=1, int dim=-1)"
  table.add("aten.trapz.x|aten.trapezoid" SAMPLED,
            [=](Tensor y, Tensor x, int64_t dim) {
              return total(trapezoids(y, x, dim), dim) / 2;
            });
  table.add("aten.cumulative_trapezoid" SAMPLED,
            [=](Tensor y, Tensor x, int64_t dim) {
              return running(trapezoids(y, x, dim), dim) / 2;
            });
  table.add("aten.trapz.dx|aten.trapezoid" EVEN, [=](Tensor y, Tensor dx,
                                                     int64_t dim) {
    requireKind(y.dtype(), Numbers);
    Expr size = y.size(dim), one = min(size, 1);
    Tensor ends = y.slice(dim, 0, one) + y.slice(dim, size - one, size);
    return (total(y, dim) - total(ends, dim) * 0.5) * dx;
  });
  table.add("aten.cumulative_trapezoid" EVEN,
            [=](Tensor y, Tensor dx, int64_t dim) {
              requireKind(y.dtype(), Numbers);
              return running(withPrevious("aten.add", y, dim) * (dx / 2), dim);
            });
#undef SAMPLED
#undef EVEN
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
  table.laidOut("aten.diff(Tensor self, int n=1, int dim=-1, Tensor? "
                "prepend=None, Tensor? append=None)",
                diff);
  addTrapezoids(table);
}

} // namespace thunderc::importer
