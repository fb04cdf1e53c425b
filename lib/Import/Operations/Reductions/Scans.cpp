//===- Scans.cpp - Running totals, differences and trapezoids -------------===//

#include "Operations/Along.h"

#include <cmath>

namespace thunderc::importer {

static Tensor scan(Combiner combiner, const Tensor &x, int64_t dim) {
  dim = wrapDim(dim, x.rank());
  return x.rank() == 0 ? x.value() : builder().scan(combiner, x, dim);
}

/// Of equal extremes, and of NaNs, eager reports the last.
static Tensors runningExtreme(Combiner combiner, const Tensor &x, int64_t dim) {
  Tensor extreme = scan(combiner, x, dim);
  Tensor places =
      scan(Combiner::Max,
           where((x == extreme) | isnan(x), positions(x.shape(), dim), 0), dim);
  // Equal floats may be zeros of either sign.
  if (x.is(Floats) && x.rank() > 0 && x.numel() != 0)
    extreme = gatherAlong(x, wrapDim(dim, x.rank()), places);
  return {extreme, places};
}

/// No one shift keeps every prefix from underflowing, so each round joins the
/// sums that lie twice as far apart as in the round before.
static Tensor logCumSumExp(Tensor x, int64_t dim) {
  requireKind(x.dtype(), Inexact);
  require(x.is(Floats), "complex dtypes are not supported");
  Tensor sums = x.widen();
  Expr size = x.size(dim);
  require(size.isConstant(),
          "the size {0} of the dimension has to be a constant", size);
  for (int64_t gap = 1; provablyLess(gap, size); gap *= 2)
    sums = cat({sums.slice(dim, 0, gap),
                call("aten.logaddexp", {sums.slice(dim, 0, size - gap),
                                        sums.slice(dim, gap, size)})
                    .as<Tensor>()},
               dim);
  return sums.to(x.dtype());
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

/// `spacing` is one width, or the places of the samples.
static Tensor trapezoids(const Tensor &y, Tensor spacing, int64_t dim) {
  requireKind(y.dtype(), Numbers);
  dim = wrapDim(dim, y.rank()) - y.rank();
  if (spacing.rank() == 1) {
    require(demandEqual(spacing.size(0), y.size(dim)),
            "there must be one x value for each of {0} sample points, but got "
            "{1}",
            y.size(dim), spacing.size(0));
    spacing = padRank(spacing, -dim);
  }
  while (!spacing.isNumber() && spacing.rank() < y.rank())
    spacing = spacing.unsqueeze(0);
  return withPrevious("aten.add", y, dim) *
         (spacing.isNumber() ? spacing
                             : withPrevious("aten.sub", spacing, dim)) /
         2;
}

static void addTrapezoids(Table &table) {
  auto add = [&](StringRef sampled, StringRef even, auto accumulate) {
    auto body = [=](Tensor y, Tensor spacing, int64_t dim) {
      return accumulate(trapezoids(y, spacing, dim), dim);
    };
    table.add(sampled, body);
    table.add(even, body);
  };
#define SAMPLED ".x(Tensor y, Tensor x, *, int dim=-1)"
#define EVEN ".dx(Tensor y, *, Scalar dx=1, int dim=-1)"
  add("aten.trapz.x|aten.trapezoid" SAMPLED,
      "aten.trapz.dx|aten.trapezoid" EVEN,
      [](const Tensor &areas, int64_t dim) { return sum(areas, dim); });
  add("aten.cumulative_trapezoid" SAMPLED, "aten.cumulative_trapezoid" EVEN,
      std::bind_front(scan, Combiner::Sum));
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
