//===- Norms.cpp - The norms of vectors and matrices ----------------------===//

#include "Operations/Along.h"

#include <cmath>

namespace thunderc::importer {

using Dims = std::optional<Ints>;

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
  requireKind(x.dtype(), Inexact);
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
  x = x.to(computeType(dtype));
  Ints along = reducedDims(x, dims);
  Tensor norm = powerNorm(x, order.value_or(2), along, keepdim);
  // Eager takes no power of a lone value, which so cannot overflow.
  Expr count = product(sizesAlong(x, along));
  if (order != 0 && !provablyLess(1, count))
    norm = where(Tensor(count) == 1, sum(abs(x), along, keepdim), norm);
  return norm.to(realType(dtype));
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

void addNorms(Table &table) {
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

} // namespace thunderc::importer
