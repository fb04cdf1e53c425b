//===- Histograms.cpp - Counting points between edges ---------------------===//

#include "Operations/Along.h"
#include "Operations/Requirements.h"

namespace thunderc::importer {

using Limits = std::optional<SmallVector<double>>;

/// A matrix with a row for each point.
static Tensor pointsOf(const Tensor &x) {
  require(x.rank() >= 2,
          "expected points of at least 2 dimensions, but got shape {0}",
          x.shape());
  require(x.is(Floats) && !isHalf(x.dtype()), "not implemented for dtype {0}",
          x.dtype());
  return x.reshape({product(x.shape().drop_back()), x.size(-1)});
}

/// The extremes of the values, or `low` and `high` if there are none.
static std::pair<Tensor, Tensor> rangeOf(const Tensor &values, Tensor low,
                                         Tensor high) {
  if (values.numel() == 0)
    return {low, high};
  // One more value, which is neutral unless it is a call's only one.
  auto extreme = [&](Combiner combiner, double neutral, const Tensor &alone) {
    if (provablyLess(0, values.numel()))
      return reduce(combiner, values, 0);
    Tensor extra = where(Tensor(values.numel()) > 0, neutral, alone);
    return reduce(combiner,
                  cat({values, full(Expr(1), extra, values.dtype())}, 0), 0);
  };
  low = extreme(Combiner::Min, infinity, low);
  high = extreme(Combiner::Max, -infinity, high);
  builder().check(isfinite(low) & isfinite(high), FailureKind::Assertion,
                  "the range of the values is not finite");
  return {low, high};
}

/// The edges of so many equal bins, between the limits or else the extremes.
static Tensor evenEdges(const Tensor &values, const Expr &bins,
                        ArrayRef<double> limits) {
  require(demandLess(0, bins), "bins must be positive, but is {0}", bins);
  Tensor low = 0.0, high = 1.0;
  if (!limits.empty()) {
    require(std::isfinite(limits[0]) && std::isfinite(limits[1]) &&
                limits[0] <= limits[1],
            "expected a finite range with min <= max, but got [{0}, {1}]",
            shortly(limits[0]), shortly(limits[1]));
    low = limits[0];
    high = limits[1];
  } else {
    std::tie(low, high) = rangeOf(values, low, high);
  }
  Tensor margin = (low == high).to(DType::F64) * 0.5;
  return call("aten.linspace", {low - margin, high + margin, bins + 1},
              {{"dtype", values.dtype()}})
      .as<Tensor>();
}

/// `bins` has a count or a tensor of edges for each coordinate, or one count.
static Tensors edgesOf(const Tensor &x, const Object &bins,
                       const Limits &range) {
  Tensor points = pointsOf(x);
  auto rank = Object(points.size(1)).as<int64_t>();
  Tensors edges =
      bins.sequence() ? bins.as<Tensors>() : Tensors(rank, bins.as<Expr>());
  require(std::ssize(edges) == rank,
          "expected bins for {0} coordinates, but got {1}", rank, edges.size());
  require(!range || std::ssize(*range) == 2 * rank,
          "expected a range of {0} numbers", 2 * rank);
  for (auto [k, each] : llvm::enumerate(edges)) {
    if (each.isNumber())
      each = evenEdges(points.select(1, int64_t(k)), Object(each).as<Expr>(),
                       range ? ArrayRef(*range).slice(2 * k, 2)
                             : ArrayRef<double>());
    requireSameDType(x, {each});
    require(each.rank() == 1 && demandLess(1, each.size(0)),
            "expected a vector of at least 2 edges, but got shape {0}",
            each.shape());
  }
  return edges;
}

static Tensor countBetween(const Tensor &x, ArrayRef<Tensor> edges,
                           const MaybeTensor &weight, bool isDensity) {
  Tensor points = pointsOf(x),
         isInside = full(points.size(0), true, DType::Bool);
  requireSameDType(x, {weight});
  requireShape("weight", weight, x.shape().drop_back());
  Exprs shape;
  Tensors indices;
  for (auto [k, each] : llvm::enumerate(edges)) {
    Tensor at = points.select(1, int64_t(k));
    Expr bins = shape.emplace_back(each.size(0) - 1);
    isInside =
        isInside & (at >= each.select(0, 0)) & (at <= each.select(0, bins));
    // The last bin includes its upper edge.
    indices.push_back(
        minimum(maximum(searchSorted(each, at, /*right=*/true), 1), bins) - 1);
  }
  Tensor amounts =
      where(isInside, weight ? flattened(*weight) : 1, 0).to(DType::F64);
  Tensor result = builder().scatter(full(shape, 0, DType::F64), amounts,
                                    valuesOf(indices), Combiner::Sum);
  if (isDensity) {
    result = result / sum(amounts, 0);
    for (auto [k, each] : llvm::enumerate(edges))
      result = result / spread(each.slice(0, 1, shape[k] + 1) -
                                   each.slice(0, 0, shape[k]),
                               shape, int64_t(k));
  }
  return result.to(x.dtype());
}

static Tensors histogram(Tensor x, Object bins, Limits range,
                         MaybeTensor weight, bool isDensity) {
  Tensor points = x.reshape({x.numel(), 1});
  Tensors edges = edgesOf(points, ArrayRef(bins), range);
  if (weight)
    weight = flattened(*weight);
  return {countBetween(points, edges, weight, isDensity), edges[0]};
}

/// Unlike `histogram`, it finds a bin by arithmetic rather than by its edges.
static Tensor histc(Tensor given, int64_t bins, double from, double to) {
  requireKind(given.dtype(), Floats);
  require(bins > 0 && std::isfinite(to - from) && from <= to,
          "expected bins > 0 and a finite range with min <= max, but got {0} "
          "and [{1}, {2}]",
          bins, shortly(from), shortly(to));
  for (double end : {from, to})
    requireFits(end, given.dtype());
  Tensor x = flattened(given);
  Tensor low = full({}, from, x.dtype()), high = full({}, to, x.dtype());
  if (from == to)
    std::tie(low, high) = rangeOf(x, low, high);
  Tensor margin = (low == high).to(x.dtype());
  low = low - margin;
  high = high + margin;
  Tensor bin =
      minimum(((x - low) * bins / (high - low)).to(DType::I64), bins - 1);
  Tensor counted = ((x >= low) & (x <= high)).to(DType::I64);
  return Tensor(builder().scatter(full(Expr(bins), 0, DType::I64), counted,
                                  bin.value(), Combiner::Sum))
      .to(given.dtype());
}

void addHistograms(Table &table) {
  table.add("aten.histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0)",
            histc);
#define OPTIONS "float[]? range=None, Tensor? weight=None, bool density=False)"
  table.add("aten.histogram.{bin_ct,bins_tensor}(Tensor self, Any bins=100, "
            "*, " OPTIONS,
            histogram);
  table.add("aten._histogramdd_bin_edges(Tensor self, int[] bins, *, " OPTIONS,
            edgesOf);
  table.add("aten._histogramdd_from_bin_cts|aten._histogramdd_from_bin_tensors("
            "Tensor self, Any bins, *, " OPTIONS,
            [](Tensor x, Object bins, Limits range, MaybeTensor weight,
               bool isDensity) {
              return countBetween(x, edgesOf(x, bins, range), weight,
                                  isDensity);
            });
  table.laidOut("aten.histogramdd.{default,int_bins,TensorList_bins}(Tensor "
                "self, Any bins, " OPTIONS,
                [](Tensor x, Object bins, Limits range, MaybeTensor weight,
                   bool isDensity) {
                  Tensors edges = edgesOf(x, bins, range);
                  return SmallVector<Object, 2>{
                      contiguousCopy(countBetween(x, edges, weight, isDensity)),
                      edges};
                });
#undef OPTIONS
}

} // namespace thunderc::importer
