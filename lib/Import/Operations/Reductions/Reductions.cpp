//===- Reductions.cpp - Sums, products, extremes and truths ---------------===//

#include "Operations/Along.h"

namespace thunderc::importer {

using Dims = std::optional<Ints>;

Tensors reduceAlong(const Tensor &x, int64_t dim, bool keepdim,
                    function_ref<Tensors(Tensor, int64_t)> body) {
  dim = wrapDim(dim, x.rank());
  require(demandElements(x.size(dim)),
          "expected reduction dim {0} to have non-zero size", dim);
  requireKind(x.dtype(), Ordered);
  Tensors results = body(atLeast1d(x), dim);
  if (!keepdim || x.rank() == 0)
    for (Tensor &result : results)
      result = result.squeeze(dim);
  return results;
}

Tensors extremeAlong(Combiner combiner, const Tensor &x, int64_t dim) {
  Tensor extreme = reduce(combiner, x, dim, /*keepdim=*/true);
  // Narrower positions take half as many vectors.
  Tensor own =
      positions(x.shape(), dim)
          .to(provablyLess(x.size(dim), INT32_MAX) ? DType::I32 : DType::I64);
  Tensor found = where((x == extreme) | isnan(x), own, x.size(dim) - 1);
  return {extreme,
          reduce(Combiner::Min, found, dim, /*keepdim=*/true).to(DType::I64)};
}

static Tensors extremeWithIndex(Combiner combiner, const Tensor &x, int64_t dim,
                                bool keepdim) {
  return reduceAlong(x, dim, keepdim, std::bind_front(extremeAlong, combiner));
}

static Tensor indexOfExtreme(Combiner combiner, const Tensor &x, MaybeInt dim,
                             bool keepdim) {
  requireKind(x.dtype(), Reals);
  if (dim)
    return extremeWithIndex(combiner, x, *dim, keepdim)[1];
  return padRank(extremeWithIndex(combiner, flattened(x), 0, false)[1],
                 keepdim ? x.rank() : 0);
}

static Tensor total(Tensor x, Dims dims, bool keepdim, MaybeDType dtype) {
  return sum(x.to(accumulatorType(x, dtype)), reducedDims(x, dims), keepdim);
}

static Tensor sumToSize(Tensor x, Exprs sizes) {
  require(ArrayRef(broadcastShape(sizes, x.shape())) == x.shape(),
          "size {0} is not expandable to size {1}", sizes, x.shape());
  if (!sizes.empty() && ArrayRef(sizes) == x.shape())
    return x;
  int64_t added = x.rank() - std::ssize(sizes);
  Ints dims = dimRange(0, x.rank());
  llvm::erase_if(dims, [&](int64_t dim) {
    return dim >= added && (sizes[dim - added] != 1 || x.size(dim) == 1);
  });
  return contiguousCopy(sum(x.to(accumulatorType(x)), dims).reshape(sizes));
}

/// A bit of the result is the parity of that bit's sum.
static Tensor xorSum(Tensor x, Dims dims) {
  requireKind(x.dtype(), Bits);
  Tensor shifts = positions(Expr(8 * info(x.dtype()).bytes), 0);
  Tensor counts =
      sum(x.to(DType::I64).unsqueeze(-1) >> shifts, reducedDims(x, dims));
  return sum((counts & 1) << shifts, -1).to(x.dtype());
}

static void addSumsAndProducts(Table &table) {
  table.add(
      "aten.sum.{default,dim_IntList}(Tensor self, int[1]? dim=None, bool "
      "keepdim=False, *, ScalarType? dtype=None)",
      total);
  table.add("aten.nansum(Tensor self, int[1]? dim=None, bool keepdim=False, *, "
            "ScalarType? dtype=None)",
            [](Tensor x, Dims dims, bool keepdim, MaybeDType dtype) {
              requireKind(x.dtype(), Ordered);
              return total(where(isnan(x), fullLike(x, 0), x), dims, keepdim,
                           dtype);
            });
  table.add("aten.prod.{default,dim_int}(Tensor self, int[1]? dim=None, bool "
            "keepdim=False, *, ScalarType? dtype=None)",
            [](Tensor x, Dims dims, bool keepdim, MaybeDType dtype) {
              return reduce(Combiner::Prod, x.to(accumulatorType(x, dtype)),
                            reducedDims(x, dims), keepdim);
            });
  table.add("aten.count_nonzero.{default,dim_IntList}(Tensor self, int[1]? "
            "dim=None)",
            [](Tensor x, Dims dims) {
              return total(x.to(DType::Bool), dims, false, {});
            });
  table.view("aten.sum_to_size(Tensor self, SymInt[] size)", sumToSize);
}

/// Nothing has no extreme. The builder refuses a size that is always 0.
static Tensor extremeOver(Combiner combiner, const Tensor &x, const Dims &given,
                          bool keepdim = false) {
  Ints dims = reducedDims(x, given);
  demandElements(sizesAlong(x, dims));
  return reduce(combiner, x, dims, keepdim);
}

static void addExtremes(Table &table) {
  auto add = [&](Combiner combiner, StringRef plain, StringRef whole,
                 StringRef indexed, StringRef index) {
    table.add(plain, [=](Tensor x, Ints dims, bool keepdim) {
      return extremeOver(combiner, x, dims, keepdim);
    });
    table.add(whole, [=](Tensor x) { return extremeOver(combiner, x, {}); });
    table.add(indexed, [=](Tensor x, int64_t dim, bool keepdim) {
      return extremeWithIndex(combiner, x, dim, keepdim);
    });
    table.add(index, [=](Tensor x, MaybeInt dim, bool keepdim) {
      return indexOfExtreme(combiner, x, dim, keepdim);
    });
  };
#define SCHEMAS(NAME)                                                          \
  "aten.a" NAME "(Tensor self, int[1] dim=[], bool keepdim=False)",            \
      "aten." NAME "(Tensor self)",                                            \
      "aten." NAME ".dim(Tensor self, int dim, bool keepdim=False)",           \
      "aten.arg" NAME "(Tensor self, int? dim=None, bool keepdim=False)"
  add(Combiner::Max, SCHEMAS("max"));
  add(Combiner::Min, SCHEMAS("min"));
#undef SCHEMAS
  table.add(
      "aten.aminmax(Tensor self, *, int[1]? dim=None, bool keepdim=False)",
      [](Tensor x, Dims given, bool keepdim) {
        return Tensors{extremeOver(Combiner::Min, x, given, keepdim),
                       extremeOver(Combiner::Max, x, given, keepdim)};
      });
}

/// On bools, a sum is "any" and a product is "all".
static void addTruths(Table &table) {
  auto add = [&](StringRef schema, Combiner combiner) {
    table.add(schema, [=](Tensor x, Dims dims, bool keepdim) {
      return reduce(combiner, x.to(DType::Bool),
                    dims.value_or(dimRange(0, x.rank())), keepdim)
          .to(x.dtype() == DType::U8 ? DType::U8 : DType::Bool);
    });
  };
#define OPERANDS                                                               \
  ".{default,dim,dims}(Tensor self, int[1]? dim=None, bool keepdim=False)"
  add("aten._is_any_true|aten.any" OPERANDS, Combiner::Sum);
  add("aten._is_all_true|aten.all" OPERANDS, Combiner::Prod);
#undef OPERANDS
  table.laidOut(
      "aten.equal(Tensor self, Tensor other)", [](Tensor a, Tensor b) {
        if (!demandEqual(a.shape(), b.shape()))
          return Tensor(false);
        return reduce(Combiner::Prod, a == b, reducedDims(a, {})).item();
      });
}

/// Run eagerly, these call ATen's, so they too widen integers.
static void addPrimReductions(Table &table) {
  auto add = [&](StringRef schema, const char *aten) {
    table.laidOut(schema, [=](Tensor x, Dims dims, MaybeDType dtype) {
      return call(aten,
                  {x.to(dtype.value_or(x.dtype())), dims.value_or(Ints())});
    });
  };
#define OPERANDS "(Tensor inp, int[]? dims, *, ScalarType? output_dtype=None)"
  add("prims.sum" OPERANDS, "aten.sum");
  add("prims.prod" OPERANDS, "aten.prod");
  add("prims.amax" OPERANDS, "aten.amax");
  add("prims.amin" OPERANDS, "aten.amin");
  table.add("prims.xor_sum" OPERANDS, xorSum);
#undef OPERANDS
}

void addReductions(Table &table) {
  addSumsAndProducts(table);
  addExtremes(table);
  addTruths(table);
  addPrimReductions(table);
}

} // namespace thunderc::importer
