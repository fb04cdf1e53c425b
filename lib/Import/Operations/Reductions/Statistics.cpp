//===- Statistics.cpp - Means, deviations and the norms of vectors --------===//

#include "Operations/Along.h"

#include <cmath>

namespace thunderc::importer {

using Dims = std::optional<Ints>;

static void requireInexact(DType dtype) {
  require(is(dtype, Inexact),
          "expected a floating point or complex dtype, but got {0}", dtype);
}

static Expr countOver(const Tensor &x, ArrayRef<int64_t> dims) {
  return product(sizesAlong(x, dims));
}

static Tensor mean(Tensor x, Dims given, bool keepdim, MaybeDType asked) {
  DType dtype = asked.value_or(x.dtype());
  requireInexact(dtype);
  Ints dims = reducedDims(x, given);
  return (sum(x.to(computeType(dtype)), dims, keepdim) / countOver(x, dims))
      .to(dtype);
}

static Tensor meanWithoutNans(Tensor x, Dims given, bool keepdim,
                              MaybeDType asked) {
  requireKind(x.dtype(), Floats);
  DType dtype = asked.value_or(x.dtype());
  requireInexact(dtype);
  Ints dims = reducedDims(x, given);
  return (sum(where(isnan(x), 0, x).to(computeType(dtype)), dims, keepdim) /
          sum((~isnan(x)).to(DType::I64), dims, keepdim))
      .to(dtype);
}

namespace {
/// One of var, std, var_mean and std_mean.
struct Spread {
  bool takesRoot, withMean;

  Object operator()(const Tensor &x, const Dims &dims, double correction,
                    bool keepdim) const {
    requireInexact(x.dtype());
    // As in eager: the squares of f32 and bf16 would overflow or vanish in f32.
    DType wide = x.dtype() == DType::F16 ? DType::F32
                                         : promoteTypes(x.dtype(), DType::F64);
    auto [variance, mean] =
        varMean(x.widen().to(wide), reducedDims(x, dims), correction, keepdim);
    // Eager adds the two parts' variances in their own dtype.
    if (x.is(Complexes))
      variance = variance.to(realType(x.dtype()));
    Tensor spread =
        (takesRoot ? sqrt(variance) : variance).to(realType(x.dtype()));
    return withMean ? Object(Tensors{spread, mean.to(x.dtype())}) : spread;
  }
};
} // namespace

static Tensor powerNorm(const Tensor &x, double order, ArrayRef<int64_t> dims,
                        bool keepdim) {
  require((order >= 0 && std::isfinite(order)) ||
              demandElements(sizesAlong(x, dims)),
          "cannot compute the {0} norm over an empty dimension of shape {1}, "
          "because the operation has no identity",
          shortly(order), x.shape());
  requireFits(order, x.dtype());
  if (order == 2 && x.is(Floats))
    return sqrt(sum(x * x, dims, keepdim));
  Tensor size = abs(x);
  if (std::isinf(order))
    return reduce(order > 0 ? Combiner::Max : Combiner::Min, size, dims,
                  keepdim);
  if (order == 0)
    return sum((size != 0).to(size.dtype()), dims, keepdim);
  return pow(sum(pow(size, order), dims, keepdim), 1 / order);
}

static DType normType(const Tensor &x, MaybeDType asked) {
  DType dtype = asked.value_or(x.dtype());
  requireInexact(x.dtype());
  require(info(dtype).kind == info(x.dtype()).kind &&
              promoteTypes(dtype, x.dtype()) == dtype,
          "the dtype {0} must be of the input's kind, and no narrower than its "
          "{1}",
          dtype, x.dtype());
  return dtype;
}

static Tensor vectorNorm(Tensor x, std::optional<double> order, Dims dims,
                         bool keepdim, MaybeDType asked = {}) {
  DType dtype = normType(x, asked);
  return powerNorm(x.to(computeType(dtype)), order.value_or(2),
                   reducedDims(x, dims), keepdim)
      .to(realType(dtype));
}

static Tensor matrixNorm(Tensor x, Object order, Ints dims, bool keepdim,
                         MaybeDType asked) {
  require(x.rank() >= 2 && dims.size() == 2,
          "expected 2 dims of a tensor that has at least 2, but got dims {0} "
          "and shape {1}",
          dims, x.shape());
  const auto *name = order.getIf<std::string>();
  if (name && *name == "fro")
    return vectorNorm(x, 2, dims, keepdim, asked);
  double p = name ? 2 : order.as<double>();
  require(name ? *name == "nuc"
               : std::abs(p) == 1 || std::abs(p) == 2 || std::isinf(p),
          "expected the order 'fro', 'nuc', 1, -1, 2, -2, inf or -inf");
  dims = wrapDims(dims, x.rank());
  // The norm is the sum or an extreme of these.
  Tensor parts;
  if (std::abs(p) == 2) {
    Tensor matrices =
        call("aten.movedim", {x.to(normType(x, asked)), dims, Ints{-2, -1}})
            .as<Tensor>();
    parts = call("aten.linalg_svdvals", {matrices}).as<Tensor>();
  } else {
    bool ofRows = std::isinf(p);
    int64_t summed = dims[ofRows], other = dims[!ofRows];
    parts = call("aten.movedim", {vectorNorm(x, 1, Ints{summed}, false, asked),
                                  other - (other > summed), -1})
                .as<Tensor>();
  }
  // The largest of none is 0.
  Combiner combiner = p < 0                         ? Combiner::Min
                      : name || parts.size(-1) == 0 ? Combiner::Sum
                                                    : Combiner::Max;
  if (combiner != Combiner::Sum)
    demandElements(parts.size(-1));
  Tensor norm = reduce(combiner, parts, -1);
  return keepdim ? keepDims(norm, dims, x.rank()) : norm;
}

static Tensor anyNorm(Tensor x, Object order, Dims dims, bool keepdim,
                      MaybeDType dtype) {
  int64_t rank = dims ? std::ssize(*dims) : x.rank();
  require((order.isNone() && !dims) || rank == 1 || rank == 2,
          "expected the norm of a vector or a matrix, but got {0} dimensions",
          rank);
  if (order.getIf<std::string>() || (!order.isNone() && rank == 2))
    return matrixNorm(x, order, dims.value_or(Ints{0, 1}), keepdim, dtype);
  return vectorNorm(x, order.as<std::optional<double>>(), dims, keepdim, dtype);
}

static Tensor renorm(Tensor x, double order, int64_t dim, double limit) {
  require(order > 0 && limit >= 0 && x.rank() > 1,
          "expected p > 0, maxnorm >= 0 and at least 2 dimensions, but got "
          "{0}, {1} and {2}",
          shortly(order), shortly(limit), x.rank());
  Ints others = dimRange(0, x.rank());
  llvm::erase(others, wrapDim(dim, x.rank()));
  Tensor norm = vectorNorm(x.widen(), order, others, true);
  return (x * where(norm > limit, limit / (norm + 1e-7), 1)).to(x.dtype());
}

static Tensor logSumExp(Tensor given, Ints dims, bool keepdim) {
  DType dtype = floatType(given.dtype());
  Tensor x = given.to(computeType(dtype));
  dims = reducedDims(x, dims);
  if (x.numel() == 0)
    return log(sum(x, dims, keepdim)).to(dtype);
  Tensor peak = amax(x.is(Complexes) ? real(x) : x, dims);
  peak = where(isfinite(peak), peak, 0);
  Tensor result =
      log(sum(exp(x - keepDims(peak, dims, x.rank())), dims)) + peak;
  return (keepdim ? keepDims(result, dims, x.rank()) : result).to(dtype);
}

static Tensor histogram(Tensor given, int64_t bins, double from, double to) {
  requireKind(given.dtype(), Floats);
  require(bins > 0 && std::isfinite(to - from) && from <= to,
          "expected bins > 0 and a finite range with min <= max, but got {0} "
          "and [{1}, {2}]",
          bins, shortly(from), shortly(to));
  for (double end : {from, to})
    requireFits(end, given.dtype());
  Tensor x = flattened(given).widen();
  Tensor low = full({}, from, x.dtype()), high = full({}, to, x.dtype());
  if (from == to && x.numel() != 0) {
    low = reduce(Combiner::Min, x, 0);
    high = amax(x, 0);
    builder().check(isfinite(low) & isfinite(high), FailureKind::Assertion,
                    "the range of the values is not finite");
  }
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

static void addSpreads(Table &table) {
  auto add = [&](Spread spread, StringRef whole, StringRef unbiased,
                 StringRef corrected) {
    table.add(whole, [=](Tensor x, double correction) {
      return spread(x, {}, correction, false);
    });
    auto body = [=](Tensor x, Dims dims, std::optional<double> correction,
                    bool keepdim) {
      return spread(x, dims, correction.value_or(1), keepdim);
    };
    table.add(unbiased, body);
    table.add(corrected, body);
  };
#define SCHEMAS(NAME)                                                          \
  NAME "(Tensor self, bool unbiased=True)",                                    \
      NAME ".dim(Tensor self, int[1]? dim, bool unbiased=True, bool "          \
           "keepdim=False)",                                                   \
      NAME ".correction(Tensor self, int[1]? dim=None, *, Scalar? "            \
           "correction=None, bool keepdim=False)"
  add({.takesRoot = false, .withMean = false}, SCHEMAS("aten.var"));
  add({.takesRoot = true, .withMean = false}, SCHEMAS("aten.std"));
  add({.takesRoot = false, .withMean = true}, SCHEMAS("aten.var_mean"));
  add({.takesRoot = true, .withMean = true}, SCHEMAS("aten.std_mean"));
#undef SCHEMAS
  table.add("prims.var(Tensor inp, int[]? dims, float? correction=1, *, "
            "ScalarType? output_dtype=None)",
            [](Tensor x, Dims dims, std::optional<double> correction) {
              return Spread{}(x, dims, correction.value_or(1), false);
            });
}

static void addVectorNorms(Table &table) {
#define OPTIONS "bool keepdim=False, *, ScalarType? dtype=None)"
  table.add("aten.linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? "
            "dim=None, " OPTIONS,
            vectorNorm);
  table.add("aten.norm.{Scalar,ScalarOpt_dim,ScalarOpt_dtype,ScalarOpt_dim_"
            "dtype}(Tensor self, Scalar? p=2, int[1]? dim=None, " OPTIONS,
            [](Tensor x, std::optional<double> order, Dims dims, bool keepdim,
               MaybeDType dtype) {
              return vectorNorm(x.to(dtype.value_or(x.dtype())), order, dims,
                                keepdim);
            });
  table.add("aten.linalg_matrix_norm.{default,str_ord}(Tensor self, Any "
            "ord='fro', int[] dim=[-2,-1], " OPTIONS,
            matrixNorm);
  table.add("aten.linalg_norm.{default,ord_str}(Tensor self, Any ord=None, "
            "int[1]? dim=None, " OPTIONS,
            anyNorm);
#undef OPTIONS
  table.add("aten.frobenius_norm.dim(Tensor self, int[1] dim, bool "
            "keepdim=False)",
            [](Tensor x, Ints dims, bool keepdim) {
              return vectorNorm(x, 2, dims, keepdim);
            });
  table.add("aten.nuclear_norm(Tensor self, bool keepdim=False)",
            [](Tensor x, bool keepdim) {
              return anyNorm(x, "nuc", {}, keepdim, {});
            });
  table.add(
      "aten.nuclear_norm.dim(Tensor self, int[2] dim, bool keepdim=False)",
      [](Tensor x, Ints dims, bool keepdim) {
        return matrixNorm(x, "nuc", dims, keepdim, {});
      });
  table.add("aten.dist(Tensor self, Tensor other, Scalar p=2)",
            [](Tensor a, Tensor b, double order) {
              return vectorNorm(a - b, order, {}, false);
            });
  table.add("aten.renorm(Tensor self, Scalar p, int dim, Scalar maxnorm)",
            renorm);
}

void addStatistics(Table &table) {
#define OPERANDS                                                               \
  "(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? "        \
  "dtype=None)"
  table.add("aten.mean.{default,dim}" OPERANDS, mean);
  table.add("aten.nanmean" OPERANDS, meanWithoutNans);
#undef OPERANDS
  table.add("aten.logsumexp|aten.special_logsumexp(Tensor self, int[1] dim, "
            "bool keepdim=False)",
            logSumExp);
  table.add("aten.histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0)",
            histogram);
  addSpreads(table);
  addVectorNorms(table);
}

} // namespace thunderc::importer
