//===- Pooling.cpp - Maxima and averages of windows -----------------------===//

#include "Operations/Along.h"
#include "Operations/Layers/Windows.h"

namespace thunderc::importer {

/// Takes a tensor, and what lies outside it, to [..., counts..., sizes...].
using Unfold = function_ref<Tensor(const Tensor &x, const Tensor &fill)>;

/// Eager pools a sequence as an image of one row.
static Tensor layOut(const Tensor &result, const Tensor &x, int64_t rank) {
  if (rank == 1)
    return suggestedLayout(result.unsqueeze(-2), x.unsqueeze(-2)).squeeze(-2);
  return x.rank() == rank + 2 ? suggestedLayout(result, x)
                              : contiguousCopy(result);
}

/// In three dimensions, only max_pool3d keeps channels-last.
static Tensor layOutPlainIn3d(const Tensor &result, const Tensor &x,
                              int64_t rank) {
  return rank == 3 ? contiguousCopy(result) : layOut(result, x, rank);
}

static Windows poolingWindows(const Tensor &x, int64_t rank, const Exprs &sizes,
                              const Ints &strides, const Exprs &padding,
                              const Ints &dilations) {
  requireImages(x, rank);
  Windows windows(rank, sizes,
                  strides.empty() ? Object(sizes).as<Ints>() : strides, padding,
                  dilations);
  for (int64_t k = 0; k < rank; ++k)
    require(demandAtMost(2 * windows[k].padding, windows[k].size),
            "pad should be at most half of the kernel size, but got pad={0} "
            "and kernel_size={1}",
            windows[k].padding, windows[k].size);
  return windows;
}

//===----------------------------------------------------------------------===//
// Maxima
//===----------------------------------------------------------------------===//

static Tensor lowestOf(DType dtype) {
  if (is(dtype, Floats))
    return -infinity;
  return dtype == DType::U8 ? 0 : int64_t{-1} << (8 * info(dtype).bytes - 1);
}

/// The maxima, and their places in the flattened last `rank` dimensions: that
/// of the last NaN, or else the first.
static Tensors maxima(const Tensor &x, int64_t rank, Unfold unfold) {
  requireKind(x.dtype(), Reals);
  Ints dims = dimRange(-rank, 0);
  Tensor windows = unfold(x, lowestOf(x.dtype())), values = amax(windows, dims);
  ArrayRef<Expr> image = x.shape().take_back(rank);
  Expr area = product(image);
  // Narrow ones fill the same lanes as the values.
  DType narrow = provablyLess(area, INT32_MAX) ? DType::I32 : DType::I64;
  Tensor places = unfold(positions(area, 0).reshape(image), area).to(narrow);
  // Complementing reverses the order of places, and puts them below any NaN's.
  Tensor isLargest = windows == keepDims(values, dims, windows.rank());
  Tensor best = amax(
      where(isnan(windows), places, ~where(isLargest, places, area)), dims);
  return {layOut(values, x, rank),
          layOut(where(best < 0, ~best, best).to(DType::I64), x, rank)};
}

template <int64_t rank>
static Tensors maxPool(Tensor x, Exprs sizes, Ints strides, Exprs padding,
                       Ints dilations, bool ceilMode) {
  Windows windows = poolingWindows(x, rank, sizes, strides, padding, dilations);
  Exprs counts = windows.counts(x.shape(), ceilMode);
  return maxima(x, rank, [&](const Tensor &y, const Tensor &fill) {
    return windows.within(y.shape()).unfold(y, counts, fill);
  });
}

/// Puts each value at its place in the flattened last dimensions of zeros.
static Tensor unpool(const Tensor &values, const Tensor &places,
                     ArrayRef<Expr> image, std::optional<Combiner> combiner) {
  requireImages(values, std::ssize(image));
  requireShape("indices", places, values.shape());
  require(places.dtype() == DType::I64, "expected int64 indices, but got {0}",
          places.dtype());
  Exprs flat(values.shape().drop_back(image.size()));
  Tensors indices;
  for (int64_t dim = 0; dim < std::ssize(flat); ++dim)
    indices.push_back(positions(values.shape(), dim));
  flat.push_back(product(image));
  indices.push_back(checkedIndex(places, flat.back(), /*wrapNegative=*/false));
  Tensor result = builder().scatter(full(flat, 0, values.dtype()), values,
                                    valuesOf(indices), combiner);
  return result.reshape(withLast(values.shape(), image));
}

template <int64_t rank>
static Tensor maximaBackward(Tensor grad, Tensor x, Tensor places) {
  requireImages(x, rank);
  requireSameDType(x, {grad});
  Tensor result =
      unpool(grad, places, x.shape().take_back(rank), Combiner::Sum);
  requireShape("the input", x, result.shape());
  return layOut(result, x, rank);
}

template <int64_t rank>
static Tensor maxUnpool(Tensor x, Tensor places, Exprs image) {
  require(std::ssize(image) == rank,
          "expected an output_size of {0}, but got {1}", rank, image);
  requireKind(x.dtype(), Floats);
  return layOutPlainIn3d(unpool(x, places, image, {}), x, rank);
}

//===----------------------------------------------------------------------===//
// Averages
//===----------------------------------------------------------------------===//

/// What the sum of each window is divided by.
static Tensor divisors(const Windows &windows, const Tensor &x,
                       ArrayRef<Expr> counts, bool countPadding,
                       std::optional<int64_t> given) {
  require(given != 0, "divisor must be not zero");
  Exprs axes = axesOf(counts);
  Expr area = 1;
  for (int64_t k = 0; k < windows.rank(); ++k) {
    const Window &window = windows[k];
    Expr margin = countPadding ? window.padding : 0;
    Expr start = axes[k] * window.stride - window.padding;
    area *= min(start + window.size, x.size(k - windows.rank()) + margin) -
            max(start, -margin);
  }
  return builder().iota(counts, given ? *given : area);
}

/// Only in three dimensions does eager need a window to fit without padding.
static Windows averagingWindows(const Tensor &x, int64_t rank,
                                const Exprs &sizes, const Ints &strides,
                                const Exprs &padding) {
  Windows windows = poolingWindows(x, rank, sizes, strides, padding, {1});
  require(rank < 3 || llvm::all_of_zip(windows.sizes(), x.shape().take_back(3),
                                       demandAtMost),
          "an input of shape {0} is smaller than the kernel size {1}",
          x.shape(), windows.sizes());
  return windows;
}

template <int64_t rank>
static Tensor averagePool(Tensor x, Exprs sizes, Ints strides, Exprs padding,
                          bool ceilMode, bool countPadding,
                          std::optional<int64_t> divisor) {
  requireKind(x.dtype(), x.dtype() == DType::I64 ? Reals : Floats);
  Windows windows = averagingWindows(x, rank, sizes, strides, padding);
  Exprs counts = windows.counts(x.shape(), ceilMode);
  Tensor sums = sum(windows.within(x.shape()).unfold(x.widen(), counts),
                    dimRange(-rank, 0));
  Tensor result =
      apply(Function::Div,
            {sums, divisors(windows, x, counts, countPadding, divisor)});
  return layOutPlainIn3d(result.to(x.dtype()), x, rank);
}

template <int64_t rank>
static Tensor averagePoolBackward(Tensor grad, Tensor x, Exprs sizes,
                                  Ints strides, Exprs padding, bool ceilMode,
                                  bool countPadding,
                                  std::optional<int64_t> divisor) {
  Windows windows = averagingWindows(x, rank, sizes, strides, padding);
  Exprs counts = windows.counts(x.shape(), ceilMode);
  Exprs shape = withLast(x.shape(), counts);
  requireShape("grad_output", grad, shape);
  shape.append(windows.sizes());
  Tensor shares =
      widenFloats(grad) / divisors(windows, x, counts, countPadding, divisor);
  Tensor result = windows.fold(
      builder().broadcastInDim(shares, shape, dimRange(0, x.rank())),
      x.shape().take_back(rank));
  return layOutPlainIn3d(result.to(x.dtype()), x, rank);
}

//===----------------------------------------------------------------------===//
// Adaptive windows
//===----------------------------------------------------------------------===//

/// Element i of `from` belongs to window w of `to` if their intervals, as
/// fractions of the whole, overlap. So the adjoint just exchanges the two.
static std::pair<Expr, Expr> overlap(const Expr &window, const Expr &from,
                                     const Expr &to) {
  return {floorDiv(window * from, to), ceilDiv((window + 1) * from, to)};
}

/// Windows that are shorter than the longest are completed with `fill`.
static Tensor adaptiveUnfold(const Tensor &x, ArrayRef<Expr> counts,
                             const Tensor &fill) {
  size_t rank = counts.size(), first = x.rank() - rank;
  Exprs shape = withLast(x.shape(), counts);
  for (auto [from, to] : llvm::zip_equal(x.shape().take_back(rank), counts))
    shape.push_back(ceilDiv(from, to) +
                    !(provablyDivides(to, from) || provablyDivides(from, to)));
  Exprs axes = axesOf(shape), indices(axes.begin(), axes.end() - rank);
  Expr excess = 0;
  for (size_t dim = first; dim < indices.size(); ++dim) {
    auto [start, end] = overlap(axes[dim], x.shape()[dim], shape[dim]);
    indices[dim] = min(start + axes[dim + rank], x.shape()[dim] - 1);
    excess += max(start + axes[dim + rank] + 1 - end, 0);
  }
  Tensor windows = builder().reindex(x, shape, indices);
  if (excess == 0)
    return windows;
  return where(Tensor(builder().iota(shape, excess)) == 0, windows, fill);
}

static Tensor adaptiveAreas(ArrayRef<Expr> image, ArrayRef<Expr> counts) {
  Expr area = 1;
  for (auto [axis, from, to] : llvm::zip_equal(axesOf(counts), image, counts)) {
    auto [start, end] = overlap(axis, from, to);
    area *= end - start;
  }
  return builder().iota(counts, area);
}

static void checkAdaptive(const Tensor &x, int64_t rank, const Exprs &counts) {
  requireKind(x.dtype(), Floats);
  requireRank("the input", x, rank + 1, rank + 2);
  require(demandElements(x.shape().take_back(rank)),
          "expected non-empty images, but got shape {0}", x.shape());
  require(std::ssize(counts) == rank &&
              llvm::none_of(counts,
                            [](const Expr &n) { return provablyLess(n, 0); }),
          "output_size must be {0} sizes that are not negative, but got {1}",
          rank, counts);
}

template <int64_t rank>
static Tensors adaptiveMaxPool(Tensor x, Exprs counts) {
  checkAdaptive(x, rank, counts);
  if (x.rank() == rank + 2)
    requireImages(x, rank);
  Tensors results = maxima(x, rank, [&](const Tensor &y, const Tensor &fill) {
    return adaptiveUnfold(y, counts, fill);
  });
  return rank == 3 ? llvm::map_to_vector<2>(results, contiguousCopy) : results;
}

template <int64_t rank>
static Tensor adaptiveAveragePool(Tensor x, Exprs counts) {
  checkAdaptive(x, rank, counts);
  // For a single window, eager takes a mean instead.
  if (rank == 3 && x.rank() == 5 && product(counts) != 1)
    requireImages(x, rank);
  ArrayRef<Expr> image = x.shape().take_back(rank);
  Tensor sums = x.widen();
  // Uneven windows are gathered. Rows are summed first, to leave little of
  // that.
  if (rank > 1 && !provablyDivides(counts.back(), image.back()))
    sums =
        sum(adaptiveUnfold(sums, replaced(counts, rank - 1, image.back()), 0),
            dimRange(-rank, 0));
  Tensor result = sum(adaptiveUnfold(sums, counts, 0), dimRange(-rank, 0)) /
                  adaptiveAreas(image, counts);
  return layOutPlainIn3d(result.to(x.dtype()), x, rank);
}

template <int64_t rank>
static Tensor adaptiveAverageBackward(Tensor grad, Tensor x) {
  requireImages(x, rank);
  requireImages(grad, rank);
  ArrayRef<Expr> image = x.shape().take_back(rank);
  ArrayRef<Expr> counts = grad.shape().take_back(rank);
  requireShape("grad_output", grad, withLast(x.shape(), counts));
  Tensor shares = widenFloats(grad) / adaptiveAreas(image, counts);
  Tensor result = sum(adaptiveUnfold(shares, image, 0), dimRange(-rank, 0));
  return layOutPlainIn3d(result.to(x.dtype()), x, rank);
}

//===----------------------------------------------------------------------===//
// Fractional windows
//===----------------------------------------------------------------------===//

/// Windows start at evenly spaced fractions, which each image's sample in
/// [0, 1) shifts before they are rounded down.
template <int64_t rank>
static Tensors fractionalMaxPool(Tensor x, Exprs sizes, Exprs counts,
                                 Tensor samples) {
  requireImages(x, rank);
  requireKind(x.dtype(), Floats);
  requireSameDType(x, {samples});
  require(
      std::ssize(sizes) == rank && std::ssize(counts) == rank,
      "expected a kernel_size and an output_size of {0}, but got {1} and {2}",
      rank, sizes, counts);
  bool isBatch = x.rank() == rank + 2;
  Expr batch = isBatch ? x.size(0) : 1;
  requireShape("random_samples", samples,
               {max(samples.size(0), batch), x.size(-rank - 1), rank});
  samples = isBatch ? samples.slice(0, 0, batch) : samples.select(0, 0);

  Exprs shape = withLast(x.shape(), counts);
  shape.append(sizes);
  Tensors indices;
  for (int64_t k = 0; k < rank; ++k) {
    Expr slack = x.size(k - rank) - sizes[k];
    require(demandLess(0, sizes[k]) && demandAtMost(0, counts[k]) &&
                demandAtMost(counts[k], slack + (rank == 2)),
            "{0} windows of size {1} do not fit in an input of shape {2}",
            counts, sizes, x.shape());
    // In two dimensions, eager lists the samples innermost first.
    Tensor shift =
        keepDims(samples.select(-1, rank == 2 ? 1 - k : k),
                 dimRange(x.rank() - rank, x.rank() + rank), x.rank() + rank);
    Tensor step = Tensor(slack).to(x.dtype()) /
                  Tensor(max(counts[k] - 1, 1)).to(x.dtype());
    Tensor window = positions(shape, k - 2 * rank);
    Tensor start = ((window + shift) * step).to(DType::I64) -
                   (shift * step).to(DType::I64);
    indices.push_back(
        checkedIndex(where(window == counts[k] - 1, slack, start) +
                         positions(shape, k - rank),
                     x.size(k - rank), /*wrapNegative=*/false));
  }
  return maxima(x, rank, [&](const Tensor &y, const Tensor &) -> Tensor {
    Tensors all;
    for (int64_t dim : dimRange(0, y.rank() - rank))
      all.push_back(positions(shape, dim));
    all.append(indices);
    return builder().gather(y, shape, valuesOf(all));
  });
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

template <int64_t rank>
static void addRank(Table &table) {
  auto schema = [&](StringRef text) { return table.withRank(text, rank); };
#define WINDOWS "int[#] kernel_size, int[#] stride=[], int[#] padding=0, "
#define MAXIMUM WINDOWS "int[#] dilation=1, bool ceil_mode=False"
#define AVERAGE                                                                \
  WINDOWS "bool ceil_mode=False, bool count_include_pad=True, int? "           \
          "divisor_override=None"
  table.laidOut(
      schema("aten.max_pool#d_with_indices(Tensor self, " MAXIMUM ")"),
      maxPool<rank>);
  table.laidOut(schema("aten.max_pool#d(Tensor self, " MAXIMUM
                       ", bool return_indices=False)"),
                [](Tensor x, Exprs sizes, Ints strides, Exprs padding,
                   Ints dilations, bool ceilMode, bool withIndices) -> Object {
                  Tensors results = maxPool<rank>(x, sizes, strides, padding,
                                                  dilations, ceilMode);
                  if (withIndices)
                    return results;
                  requireKind(x.dtype(), rank == 1 ? Floats : Reals);
                  return rank == 1 ? contiguousCopy(results[0]) : results[0];
                });
  table.laidOut(schema("aten.avg_pool#d(Tensor self, " AVERAGE ")"),
                averagePool<rank>);
  table.laidOut(
      schema("aten.adaptive_max_pool#d(Tensor self, int[#] output_size)"),
      adaptiveMaxPool<rank>);
  table.laidOut(
      schema("aten.adaptive_avg_pool#d(Tensor self, SymInt[#] output_size)"),
      adaptiveAveragePool<rank>);
  if (rank == 1)
    return;
  table.laidOut(
      schema("aten._adaptive_avg_pool#d(Tensor self, SymInt[#] output_size)"),
      adaptiveAveragePool<rank>);
  table.laidOut(schema("aten.max_unpool#d(Tensor self, Tensor indices, "
                       "SymInt[#] output_size, int[#] stride=1, int[#] "
                       "padding=0)"),
                maxUnpool<rank>);

#define GRADIENT "_backward(Tensor grad_output, Tensor self"
  table.laidOut(
      schema("aten.max_pool#d_with_indices" GRADIENT ", " MAXIMUM
             ", Tensor indices)"),
      [](Tensor grad, Tensor x, Object, Object, Object, Object, Object,
         Tensor places) { return maximaBackward<rank>(grad, x, places); });
  table.laidOut(schema("aten.adaptive_max_pool#d" GRADIENT ", Tensor indices)"),
                [](Tensor grad, Tensor x, Tensor places) {
                  return layOutPlainIn3d(maximaBackward<rank>(grad, x, places),
                                         x, rank);
                });
  table.laidOut(schema("aten.avg_pool#d" GRADIENT ", " AVERAGE ")"),
                averagePoolBackward<rank>);
  table.laidOut(schema("aten._adaptive_avg_pool#d" GRADIENT ")"),
                adaptiveAverageBackward<rank>);
  table.add(schema("aten.fractional_max_pool#d(Tensor self, int[#] "
                   "kernel_size, int[#] output_size, Tensor random_samples)"),
            fractionalMaxPool<rank>);
  table.add(schema("aten.fractional_max_pool#d" GRADIENT
                   ", int[#] kernel_size, int[#] output_size, Tensor indices)"),
            [](Tensor grad, Tensor x, Object, Object, Tensor places) {
              return maximaBackward<rank>(grad, x, places);
            });
#undef GRADIENT
#undef AVERAGE
#undef MAXIMUM
#undef WINDOWS
}

void addPooling(Table &table) {
  addRank<1>(table);
  addRank<2>(table);
  addRank<3>(table);
}

} // namespace thunderc::importer
