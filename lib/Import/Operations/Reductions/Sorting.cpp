//===- Sorting.cpp - Orders, ranks and searches ---------------------------===//
//
// Every sort is stable, which is one of the orders that eager allows.
//
//===----------------------------------------------------------------------===//

#include "Operations/Along.h"

namespace thunderc::importer {

/// The first `count` values in order, and their positions.
static Tensors firstSorted(const Tensor &x, int64_t dim, bool descending,
                           const Expr &count) {
  dim = wrapDim(dim, x.rank());
  requireKind(x.dtype(), Ordered);
  if (x.rank() == 0)
    return {x, full({}, 0, DType::I64)};
  Tensor order = builder().argsort(x, dim, descending, count);
  return {gatherAlong(x, dim, order), order};
}

static Tensors sort(Tensor x, int64_t dim, bool descending) {
  Tensors sorted = firstSorted(x, dim, descending, x.size(dim));
  return {layoutLike(sorted[0], x), layoutLike(sorted[1], x)};
}

static Tensors topk(Tensor x, Expr count, int64_t dim, bool largest) {
  require(demandIndexes(count, x.size(dim) + 1),
          "selected index k = {0} out of range for a dimension of size {1}",
          count, x.size(dim));
  requireKind(x.dtype(), Reals);
  return firstSorted(x, dim, largest, count);
}

static Tensors pick(const Tensors &sorted, int64_t dim, const Tensor &place) {
  return {gatherAlong(sorted[0], dim, place),
          gatherAlong(sorted[1], dim, place)};
}

static Tensors kthValue(Tensor given, Expr k, int64_t along, bool keepdim) {
  return reduceAlong(given, along, keepdim, [&](Tensor x, int64_t dim) {
    require(demandIndexes(k - 1, x.size(dim)),
            "selected number k = {0} out of range for a dimension of size {1}",
            k, x.size(dim));
    return pick(topk(x, k, dim, /*largest=*/false), dim,
                full(replaced(x.shape(), dim, 1), k - 1, DType::I64));
  });
}

/// NaNs sort last, so this is also the place of the first one.
static Tensor countNumbers(const Tensor &x, int64_t dim) {
  return sum((~isnan(x)).to(DType::I64), dim, /*keepdim=*/true);
}

static Tensors median(bool skipsNans, const Tensor &x, int64_t dim) {
  requireKind(x.dtype(), Reals);
  Tensor count = countNumbers(x, dim), place = maximum(count - 1, 0) >> 1;
  // The upper half is left unsorted. A NaN, if it counts, is the largest.
  Tensors middle =
      pick(firstSorted(x, dim, /*descending=*/false, ceilDiv(x.size(dim), 2)),
           dim, place);
  if (skipsNans || !x.is(Floats))
    return middle;
  Tensors nan = extremeAlong(Combiner::Max, x, dim);
  Tensor hasNan = count < x.size(dim);
  return {where(hasNan, nan[0], middle[0]), where(hasNan, nan[1], middle[1])};
}

/// The end of the first of the longest runs of equal values.
static Tensors mode(const Tensor &x, int64_t dim) {
  Tensors sorted = sort(x, dim, false);
  Tensor own = positions(x.shape(), dim);
  Tensor continues =
      sorted[0] == gatherAlong(sorted[0], dim, maximum(own - 1, 0));
  Tensor starts = builder().scan(Combiner::Max, where(continues, 0, own), dim);
  return pick(sorted, dim, extremeAlong(Combiner::Max, own - starts, dim)[1]);
}

static Tensor quantile(bool skipsNans, Tensor given, Tensor q, MaybeInt dim,
                       bool keepdim, StringRef interpolation) {
  require(demandElements(given.shape()), "the input tensor must be non-empty");
  require(given.is(Floats) && !isHalf(given.dtype()),
          "the input must be either float or double, but is {0}",
          given.dtype());
  require(q.isNumber() || (q.rank() <= 1 && q.dtype() == given.dtype()),
          "q must be a scalar or a vector of the input's dtype, but is {0}",
          q.describe());
  require(!q.constant() || std::abs(Object(q).as<double>() - 0.5) <= 0.5,
          "q must be in the range [0, 1]");
  builder().check((q >= 0) & (q <= 1), FailureKind::Assertion,
                  "q values must be in the range [0, 1]");

  Tensor x = dim ? moved(atLeast1d(given), *dim, -1) : flattened(given);
  int64_t last = x.rank() - 1;
  Tensor sorted = sort(x, last, false)[0], count = countNumbers(x, last);
  Tensor place = atLeast1d(q.to(x.dtype())) * maximum(count - 1, 0);
  if (!skipsNans)
    place = where(count < x.size(last), x.size(last) - 1, place);
  auto at = [&](const Tensor &whole) {
    return gatherAlong(sorted, last, whole.to(DType::I64));
  };
  Tensor low = at(floor(place)), high = at(ceil(place)), result;
  if (interpolation == "linear" || interpolation == "midpoint")
    result = call("aten.lerp", {low, high,
                                interpolation == "linear" ? place - floor(place)
                                                          : Tensor(0.5)})
                 .as<Tensor>();
  else if (interpolation == "lower" || interpolation == "higher")
    result = interpolation == "lower" ? low : high;
  else if (interpolation == "nearest")
    result = at(round(place));
  else
    refuse("'{0}' is not a valid interpolation", interpolation);

  Exprs shape(q.shape());
  for (int64_t d : dimRange(0, given.rank()))
    if (bool reduced = !dim || d == wrapDim(*dim, given.rank());
        keepdim || !reduced)
      shape.push_back(reduced ? 1 : given.size(d));
  return call("aten.movedim", {contiguousCopy(result), -1, 0})
      .as<Tensor>()
      .reshape(shape);
}

/// Eager's bisection, unrolled, so that NaNs send it the same way.
Tensor searchSorted(const Tensor &rows, const Tensor &values, bool right) {
  Expr size = rows.size(-1);
  Tensor low = full(values.shape(), 0, DType::I64), high = fullLike(low, size);
  // Further rounds change nothing, so there are enough for the longest row.
  constexpr int64_t longest = INT32_MAX;
  if (!size.isConstant())
    demandAtMost(size, longest);
  for (int64_t open =
           size.asConstant().value_or(std::min(size.range().max, longest));
       open > 0; open /= 2) {
    Tensor middle = (low + high) >> 1;
    Tensor probe =
        rows.rank() == 1
            ? Tensor(builder().gather(rows, values.shape(), middle.value()))
            : gatherAlong(rows, rows.rank() - 1, middle);
    Tensor goesLeft =
        (right ? probe > values : probe >= values) | (low == high);
    low = where(goesLeft, low, middle + 1);
    high = where(goesLeft, middle, high);
  }
  return low;
}

Tensor countPassed(const Tensor &marks, const Expr &count) {
  Tensor places = minimum(maximum(marks.to(DType::I64), 0), count);
  Tensor steps =
      builder().scatter(full(count + 1, 0, DType::I64), fullLike(places, 1),
                        places.value(), Combiner::Sum);
  return builder().scan(Combiner::Sum, steps.slice(0, 0, count), 0);
}

static Tensor search(Tensor rows, Tensor values, bool narrow, bool right,
                     std::optional<StringRef> side = {},
                     std::optional<Tensor> order = {}) {
  require(!side || side == "right" || (side == "left" && !right),
          "side must be 'left' or 'right' and agree with right, but is '{0}'",
          side.value_or(""));
  require(
      rows.rank() == 1 ||
          (rows.rank() > 1 && rows.rank() == values.rank() &&
           demandEqual(rows.shape().drop_back(), values.shape().drop_back())),
      "the boundaries must be 1-d, or match the values in all but the last "
      "dimension, but got shapes {0} and {1}",
      rows.shape(), values.shape());
  requireKind(commonType({rows, values}), Reals);
  if (order) {
    require(order->shape() == rows.shape() && order->dtype() == DType::I64,
            "sorter must be an int64 tensor of shape {0}, but is {1}",
            rows.shape(), order->describe());
    rows = gatherAlong(rows, rows.rank() - 1,
                       checkedIndex(*order, rows.size(-1), false));
  }
  DType dtype = commonType({rows, values});
  return searchSorted(rows.to(dtype), values.to(dtype),
                      right || side == "right")
      .to(narrow ? DType::I32 : DType::I64);
}

static Tensor isIn(Tensor elements, Tensor set, bool, bool invert) {
  DType dtype = commonType({elements, set});
  requireKind(dtype, Reals);
  Tensor x = elements.to(dtype), members = flattened(set.to(dtype));
  // Up to so many of either, comparing all pairs is faster than sorting.
  constexpr int64_t few = 200;
  if (std::min(x.numel().hint(), members.numel().hint()) <= few)
    return sum(x.unsqueeze(-1) == members, -1) ^ invert;
  members = sort(members, 0, false)[0];
  // NaNs come last, and must not lead the search there.
  Tensor places = searchSorted(
      members.is(Floats) ? where(isnan(members), infinity, members) : members,
      x, /*right=*/false);
  Tensor nearest = builder().gather(members, x.shape(), places.value());
  return ((places < members.numel()) & (nearest == x)) ^ invert;
}

static void addRanks(Table &table) {
  table.add("aten.topk(Tensor self, SymInt k, int dim=-1, bool largest=True, "
            "bool sorted=True)",
            topk);
  table.add("aten.kthvalue(Tensor self, SymInt k, int dim=-1, bool "
            "keepdim=False)",
            kthValue);
  table.add("aten.mode(Tensor self, int dim=-1, bool keepdim=False)",
            [](Tensor x, int64_t dim, bool keepdim) {
              return reduceAlong(x, dim, keepdim, mode);
            });
  auto add = [&](bool skipsNans, StringRef whole, StringRef along,
                 StringRef quantiles) {
    auto body = [=](Tensor x, int64_t dim, bool keepdim) {
      return reduceAlong(x, dim, keepdim, std::bind_front(median, skipsNans));
    };
    table.add(whole, [=](Tensor x) {
      // That of no elements is NaN.
      Tensor filler = full(1 - min(x.numel(), 1), notANumber, x.dtype());
      return body(cat({flattened(x), filler}, 0), 0, false)[0];
    });
    table.add(along, body);
    table.laidOut(quantiles, [=](Tensor x, Tensor q, MaybeInt dim, bool keepdim,
                                 StringRef interpolation) {
      return quantile(skipsNans, x, q, dim, keepdim, interpolation);
    });
  };
#define SCHEMAS(PREFIX)                                                        \
  PREFIX "median(Tensor self)",                                                \
      PREFIX "median.dim(Tensor self, int dim, bool keepdim=False)",           \
      PREFIX                                                                   \
      "quantile.{default,scalar}(Tensor self, Tensor q, int? dim=None, "       \
      "bool keepdim=False, *, str interpolation='linear')"
  add(false, SCHEMAS("aten."));
  add(true, SCHEMAS("aten.nan"));
#undef SCHEMAS
}

void addSorting(Table &table) {
#define OPERANDS                                                               \
  ".{default,stable}(Tensor self, int dim=-1, bool descending=False, *, "      \
  "bool? stable=None)"
  table.laidOut("aten.sort" OPERANDS, sort);
  table.laidOut("aten.argsort" OPERANDS,
                [](Tensor x, int64_t dim, bool descending) {
                  return sort(x, dim, descending)[1];
                });
#undef OPERANDS
  table.laidOut("aten.msort(Tensor self)",
                [](Tensor x) { return sort(x, 0, false)[0]; });
  addRanks(table);
  table.add("aten.searchsorted.{Tensor,Scalar}(Tensor sorted_sequence, Tensor "
            "self, *, bool out_int32=False, bool right=False, str? side=None, "
            "Tensor? sorter=None)",
            search);
  table.add("aten.bucketize.{Tensor,Scalar}(Tensor self, Tensor boundaries, *, "
            "bool out_int32=False, bool right=False)",
            [](Tensor values, Tensor bounds, bool narrow, bool right) {
              require(bounds.rank() == 1,
                      "the boundaries must have 1 dimension, but got {0}",
                      bounds.rank());
              return search(bounds, values, narrow, right);
            });
  table.add("aten.isin.{Tensor_Tensor,Tensor_Scalar,Scalar_Tensor}(Tensor "
            "elements, Tensor test_elements, *, bool assume_unique=False, bool "
            "invert=False)",
            isIn);
}

} // namespace thunderc::importer
