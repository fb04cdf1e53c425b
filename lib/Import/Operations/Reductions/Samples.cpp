//===- Samples.cpp - Covariances, slopes and powers of samples ------------===//

#include "Operations/Along.h"
#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

/// Each row of x is a variable, and each column an observation.
static Tensor covariance(Tensor x, int64_t correction, MaybeTensor frequencies,
                         MaybeTensor weights) {
  requireRank("the input", x, 0, 2);
  requireKind(x.dtype(), Numbers);
  DType dtype = floatType(x.dtype());
  Tensor rows =
      x.to(dtype).widen().reshape({x.rank() == 2 ? x.size(0) : 1, x.size(-1)});
  DType realType = abs(rows).dtype();
  Tensor shares = full(rows.size(1), 1, realType);
  auto weigh = [&](StringRef name, const MaybeTensor &given, DTypeKinds kinds) {
    if (!given)
      return;
    requireKind(given->dtype(), kinds);
    requireShape(name, atLeast1d(*given), rows.size(1));
    builder().check(*given >= 0, FailureKind::Assertion,
                    name.str() + " must not be negative");
    shares = shares * given->to(realType);
  };
  weigh("fweights", frequencies, Integers);
  weigh("aweights", weights, Floats);
  Tensor total = sum(shares, 0);
  if (frequencies || weights)
    builder().check(total != 0, FailureKind::Assertion,
                    "the weights add up to zero");
  Tensor centred = rows - sum(rows * shares, 1, true) / total;
  Tensor freedom =
      total -
      correction *
          (weights ? sum(shares * weights->to(realType), 0) / total : 1);
  auto products =
      call("aten.mm", {centred, conj(centred * shares).transpose(0, 1)})
          .as<Tensor>();
  return call("aten.squeeze", {(products / maximum(freedom, 0)).to(dtype)})
      .as<Tensor>();
}

static Tensor correlation(Tensor x) {
  Tensor c = covariance(x, 1, {}, {});
  if (c.rank() == 0)
    return apply(Function::Div, {c, c});
  auto variances = call("aten.diagonal", {c}).as<Tensor>();
  Tensor deviations = sqrt(c.is(Complexes) ? real(variances) : variances);
  c = c / deviations.unsqueeze(1) / deviations;
  auto clip = [](const Tensor &part) { return minimum(maximum(part, -1), 1); };
  return c.is(Complexes) ? makeComplex(clip(real(c)), clip(imag(c))) : clip(c);
}

/// The derivative along `dim` of the parabola through each three samples. At
/// the ends it is that of a line, if `order` is 1.
static Tensor derivative(const Tensor &x, const Tensor &spacing, int64_t dim,
                         int64_t order) {
  Expr n = x.size(dim);
  require(demandLess(order, n),
          "dimension {0} needs more than {1} elements, but has {2}", dim, order,
          n);
  auto part = [&](const Tensor &y, const Expr &start, const Expr &end) {
    return y.slice(dim, start, end);
  };
  Tensor steps = spacing.to(commonType({x, spacing}));
  if (!spacing.isNumber()) {
    requireShape("spacing", spacing, n);
    steps = steps.slice(0, 1, n) - steps.slice(0, 0, n - 1);
  }
  steps = spread(steps, replaced(x.shape(), dim, n - 1), dim);
  Tensor slopes = (part(x, 1, n) - part(x, 0, n - 1)) / steps;
  Tensor bends = (part(slopes, 1, n - 1) - part(slopes, 0, n - 2)) /
                 (part(steps, 1, n - 1) + part(steps, 0, n - 2));
  Tensor first = part(slopes, 0, 1), last = part(slopes, n - 2, n - 1);
  if (order == 2) {
    first = first - part(bends, 0, 1) * part(steps, 0, 1);
    last = last + part(bends, n - 3, n - 2) * part(steps, n - 2, n - 1);
  }
  return cat(
      {first, part(slopes, 0, n - 2) + bends * part(steps, 0, n - 2), last},
      dim);
}

static Tensors gradient(Tensor x, Object spacing, std::optional<Ints> given,
                        int64_t order) {
  require(x.dtype() != DType::U8 && !x.is(Bools),
          "not implemented for dtype {0}", x.dtype());
  require(order == 1 || order == 2, "edge_order must be 1 or 2, but is {0}",
          order);
  Ints dims = given ? wrapDims(*given, x.rank()) : dimRange(0, x.rank());
  Tensors spacings =
      spacing.sequence()
          ? spacing.as<Tensors>()
          : Tensors(dims.size(), spacing.as<MaybeTensor>().value_or(1));
  require(spacings.size() == dims.size(),
          "expected a spacing for each of {0} dimensions, but got {1}",
          dims.size(), spacings.size());
  Tensors results;
  for (auto [dim, each] : llvm::zip_equal(dims, spacings)) {
    DType dtype = floatType(commonType({x, each}));
    results.push_back(
        derivative(x.to(dtype).widen(), each, dim, order).to(dtype));
  }
  return results;
}

/// The powers of each element from 0 up, along a new last dimension.
static Tensor powers(const Tensor &x, const Expr &count) {
  Exprs shape(x.shape());
  shape.push_back(count);
  Tensor factors = where(positions(shape, -1) == 0, 1,
                         x.to(accumulatorType(x)).unsqueeze(-1));
  return call("aten.cumprod", {factors, -1}).as<Tensor>();
}

void addSamples(Table &table) {
  table.add("aten.cov(Tensor self, *, int correction=1, Tensor? fweights=None, "
            "Tensor? aweights=None)",
            covariance);
  table.add("aten.corrcoef(Tensor self)", correlation);
  table.add("aten.gradient.{scalarint,scalararray,array,scalarrayint,"
            "scalarrayarray,tensorarrayint,tensorarray}(Tensor self, *, Any "
            "spacing=None, int[1]? dim=None, int edge_order=1)",
            gradient);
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
