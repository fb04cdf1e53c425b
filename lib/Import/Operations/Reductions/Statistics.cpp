//===- Statistics.cpp - Means, variances and log-sum-exp ------------------===//

#include "Operations/Along.h"

#include "thunderc/Prims/Hints.h"
#include "thunderc/Prims/Ops.h"

namespace thunderc::importer {

/// Turns the mean of `x` over `dims` into NaN where any value but the last is
/// infinite. Eager updates a running mean, whose step after an infinity is
/// `inf - inf`.
static Tensor asRunningMean(const Tensor &mean, const Tensor &x,
                            ArrayRef<int64_t> dims) {
  if (mean.is(Complexes))
    return makeComplex(asRunningMean(real(mean), real(x), dims),
                       asRunningMean(imag(mean), imag(x), dims));
  Exprs shape(x.rank(), 1);
  for (int64_t dim : dims)
    shape[dim] = x.size(dim);
  Expr count = product(shape);
  Tensor earlier =
      where(positions(count, 0).reshape(shape) < count - 1, x * 0, 0);
  Tensor running =
      mean + sum(earlier, dims, /*keepdim=*/mean.rank() == x.rank());
  if (auto add = running.value().getDefiningOp<prims::ElementwiseOp>();
      add && add.getFunction() == Function::Add)
    add->setAttr(prims::runningMeanAttrName, builder().getUnitAttr());
  return running;
}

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

  Object operator()(const Tensor &x, const Dims &given, double correction,
                    bool keepdim) const {
    requireInexact(x.dtype());
    Ints dims = reducedDims(x, given);
    // As in eager: the squares of f32 and bf16 would overflow or vanish in f32.
    DType wide = x.dtype() == DType::F16 ? DType::F32
                                         : promoteTypes(x.dtype(), DType::F64);
    auto [variance, mean] =
        varMean(x.widen().to(wide), dims, correction, keepdim);
    // Eager adds the two parts' variances in their own dtype.
    if (x.is(Complexes))
      variance = variance.to(realType(x.dtype()));
    Tensor spread =
        (takesRoot ? sqrt(variance) : variance).to(realType(x.dtype()));
    if (!withMean)
      return spread;
    mean = asRunningMean(mean, x.widen(), dims);
    return Tensors{spread, mean.to(x.dtype())};
  }
};
} // namespace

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
  addSpreads(table);
}

} // namespace thunderc::importer
