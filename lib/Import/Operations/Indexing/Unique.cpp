//===- Unique.cpp - Distinct elements, and their counts -------------------===//

#include "Operations/Along.h"
#include "Operations/Indexing/Compaction.h"
#include "Values/Loops.h"

namespace thunderc::importer {

/// The rows' lexicographic order: one stable sort for each column, from the
/// last.
static Tensor orderOfRows(const Tensor &rows) {
  Expr count = rows.size(0), width = rows.size(1);
  return repeat(width, positions(count, 0),
                [&](const Tensor &step, ArrayRef<Tensor> order) {
                  Tensor column =
                      rowOf(rows.transpose(0, 1), (width - 1) - step);
                  return Tensors{selectAlong(
                      order[0], 0,
                      builder().argsort(selectAlong(column, 0, order[0]), 0,
                                        /*descending=*/false, count))};
                })[0];
}

/// The distinct slices along `dim`, each slice's index among them, and counts.
/// Unless it `sorts`, only neighbours are compared.
static Tensors distinct(const Tensor &x, int64_t dim, bool sorts) {
  requireKind(x.dtype(), Ordered);
  Expr count = x.size(dim);
  Tensor rows = moved(x, dim, 0);
  rows = rows.reshape({count, product(rows.shape().drop_front())});
  Tensor own = positions(count, 0), order = sorts ? orderOfRows(rows) : own;
  rows = selectAlong(rows, 0, order);
  Tensor isFirst = (own == 0) | sum(rows != selectAlong(rows, 0, own - 1), 1);
  Tensor starts = findTrues(isFirst), next = positions(starts.shape(), 0) + 1;
  Tensor ends =
      where(next < starts.size(0), selectAlong(starts, 0, next), count);
  Tensor runs = truesBefore(isFirst) + isFirst - 1;
  return {selectAlong(x, dim, selectAlong(order, 0, starts)),
          sorts ? Tensor(builder().scatterDistinct(fullLike(own, 0), runs,
                                                   order.value()))
                : runs,
          ends - starts};
}

static Tensors distinctElements(const Tensor &x, bool sorts, bool inverts,
                                bool counts) {
  Tensors found = distinct(flattened(x), 0, sorts);
  Tensor none = full(Expr(0), 0, DType::I64);
  return {found[0], inverts ? found[1].reshape(x.shape()) : none,
          counts ? found[2] : none};
}

static Tensors distinctSlices(const Tensor &x, int64_t dim, bool sorts) {
  require(x.rank() > 0, "a 0-d tensor has no dimensions");
  dim = wrapDim(dim, x.rank());
  require(demandElements(replaced(x.shape(), dim, 1)),
          "only the dimension that is given may have size 0, but got shape {0}",
          x.shape());
  // In eager's result the slices are the rows of a contiguous tensor.
  Tensors found = distinct(x, dim, sorts);
  return {moved(contiguousCopy(moved(found[0], dim, 0)), 0, dim),
          contiguousCopy(found[1]), contiguousCopy(found[2])};
}

static Tensor countBins(Tensor x, MaybeTensor weights, Expr least) {
  require(x.rank() == 1 && x.is(Integers),
          "expected a vector of non-negative integers, but got {0}",
          x.describe());
  require(demandAtMost(0, least), "minlength should be >= 0");
  if (x.numel() == 0)
    return full(least, 0, DType::I64);
  require(!weights || demandEqual(weights->shape(), x.shape()),
          "weights should be 1-d and have the same length as input");
  // For no elements eager gives int64, and a dtype cannot depend on the call.
  if (weights && !provablyLess(0, x.numel()))
    builder().check(Tensor(x.numel()) > 0, FailureKind::Assertion,
                    "bincount with weights needs at least one element, or its "
                    "result would have another dtype");
  Tensor bins = x.to(DType::I64);
  builder().check(bins >= 0, FailureKind::Assertion,
                  "expected non-negative integers, but one is {}", bins);
  Tensor added = !weights                         ? fullLike(bins, 1)
                 : weights->dtype() == DType::F32 ? *weights
                                                  : weights->to(DType::F64);
  Expr size = sizeFromData(maximum(
      amax(cat({bins + 1, full(Expr(1), 0, DType::I64)}, 0), 0), least));
  return builder().scatter(full(size, 0, added.dtype()), added, bins.value(),
                           Combiner::Sum);
}

void addUnique(Table &table) {
#define EXTRAS "bool return_inverse=False, bool return_counts=False"
  table.add("aten._unique2(Tensor self, bool sorted=True, " EXTRAS ")",
            [](Tensor x, bool, bool inverts, bool counts) {
              return distinctElements(x, /*sorts=*/true, inverts, counts);
            });
  table.add(
      "aten._unique(Tensor self, bool sorted=True, bool return_inverse=False)",
      [](Tensor x, bool, bool inverts) {
        Tensors all =
            distinctElements(x, /*sorts=*/true, inverts, /*counts=*/false);
        return Tensors{all[0], all[1]};
      });
  table.laidOut(
      "aten.unique_dim(Tensor self, int dim, bool sorted=True, " EXTRAS ")",
      [](Tensor x, int64_t dim) {
        return distinctSlices(x, dim, /*sorts=*/true);
      });
  table.laidOut("aten.unique_dim_consecutive(Tensor self, int dim, " EXTRAS ")",
                [](Tensor x, int64_t dim) {
                  return distinctSlices(x, dim, /*sorts=*/false);
                });
  table.laidOut(
      "aten.unique_consecutive(Tensor self, " EXTRAS ", int? dim=None)",
      [](Tensor x, bool inverts, bool counts, MaybeInt dim) -> Object {
        if (dim && !(*dim == 0 && x.rank() == 1))
          return distinctSlices(x, *dim, /*sorts=*/false);
        return mapTensors(distinctElements(x, /*sorts=*/false, inverts, counts),
                          contiguousCopy);
      });
#undef EXTRAS
  table.add(
      "aten.bincount(Tensor self, Tensor? weights=None, SymInt minlength=0)",
      countBins);
}

} // namespace thunderc::importer
