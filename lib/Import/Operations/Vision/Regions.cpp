//===- Regions.cpp - Pooling over regions of interest ---------------------===//
//
// Each region is cut into a grid of bins, and each bin reduces some taps along
// y and some along x. All is computed in the shape
//
//   [region, channel, bin y, bin x, tap y, tap x]
//
// Where the number of taps depends on the region, regions of like size form a
// group. All get as many as its largest needs, and the spare ones are masked.
//
//===----------------------------------------------------------------------===//

#include "Operations/Along.h"
#include "Operations/Layers/Layers.h"
#include "Values/Loops.h"

namespace thunderc::importer {

namespace {

constexpr int64_t fullRank = 6, firstBinDim = 2, firstTapDim = 4;
constexpr int64_t tapDims[] = {firstTapDim, firstTapDim + 1};

/// The rows or the columns that the bins read.
struct Span {
  Tensor index, isRead;
  /// What a mean over the span divides by.
  Tensor count;
  Tensor weight = 1;
};

/// In its methods, axis 0 is y and axis 1 is x.
struct Regions {
  /// If `byPosition`, each bin has channels of its own in the input.
  Regions(const Tensor &input, const Tensor &rois, double scale, Exprs bins,
          bool byPosition);

  /// Side 0 is the start and side 1 the end, in pixels of the input.
  Tensor edge(int64_t axis, int64_t side) const {
    return padRank(rois.select(1, 2 - axis + 2 * side), fullRank) * scale;
  }
  Span samples(int64_t axis, int64_t ratio, bool aligned) const;
  Span pixels(int64_t axis) const;
  Tensor read(const Span &y, const Span &x) const;
  Tensor mean(const Span &y, const Span &x, const Tensor &count) const;
  /// Gives what `pool` does, which has these dtypes, a group at a time.
  Tensors inGroups(ArrayRef<DType> dtypes,
                   function_ref<Tensors(const Regions &)> pool) const;
  Tensor align(int64_t ratio, bool aligned) const;
  /// Broadcasts a value for each bin, and drops the dimensions of the taps.
  Tensor result(const Tensor &value, DType dtype) const {
    return value.to(dtype).expand(shapeWith(1, 1)).squeeze(-1).squeeze(-1);
  }
  Exprs shapeWith(const Expr &tapsY, const Expr &tapsX) const {
    return {rois.size(0), channel.size(1), bins[0], bins[1], tapsY, tapsX};
  }

  Tensor input, rois, image, channel;
  double scale;
  Exprs bins;
  bool byPosition;
};

} // namespace

static Tensor positionsAlong(int64_t dim, const Expr &size) {
  return positions(replaced(Exprs(fullRank, 1), dim, size), dim);
}

/// The largest of some counts, of which there may be none, as a size.
static Expr largest(const Tensor &counts) {
  Tensor least = full(Expr(1), 1, DType::I64);
  return sizeFromData(amax(cat({flattened(counts), least}, 0), 0),
                      {1, std::numeric_limits<int32_t>::max()});
}

Regions::Regions(const Tensor &input, const Tensor &rois, double scale,
                 Exprs bins, bool byPosition)
    : input(input), rois(widenFloats(rois)), scale(scale), bins(bins),
      byPosition(byPosition) {
  requireRank("the input", input, 4, 4);
  requireRank("rois", rois, 2, 2);
  requireShape("rois", rois, {rois.size(0), 5});
  requireSameDType(input, {rois});
  require(demandElements({bins[0], bins[1], input.size(2), input.size(3)}),
          "cannot pool an input of shape {0} to the size {1}", input.shape(),
          bins);
  Expr each = byPosition ? product(bins) : Expr(1);
  require(demandDivides(each, input.size(1)),
          "the {0} input channels must be a multiple of the {1} bins",
          input.size(1), each);
  channel = positionsAlong(1, floorDiv(input.size(1), each));
  if (byPosition)
    channel = channel * each + positionsAlong(firstBinDim, bins[0]) * bins[1] +
              positionsAlong(firstBinDim + 1, bins[1]);
  image = padRank(checkedIndex(rois.select(1, 0).to(DType::I64), input.size(0),
                               /*wrapNegative=*/false),
                  fullRank);
}

/// Evenly spaced points in each bin, with two taps each to interpolate between.
Span Regions::samples(int64_t axis, int64_t ratio, bool aligned) const {
  double shift = aligned ? 0.5 : 0;
  Tensor start = edge(axis, 0) - shift, extent = edge(axis, 1) - shift - start;
  Tensor bin = (aligned ? extent : maximum(extent, 1)) / bins[axis];
  Tensor count = ratio > 0 ? Tensor(ratio) : ceil(bin).to(DType::I32);
  Tensor tap = positionsAlong(firstTapDim + axis,
                              2 * (ratio > 0 ? Expr(ratio) : largest(count)));
  Tensor point = tap >> 1, upper = tap & 1;
  Tensor at = start + positionsAlong(firstBinDim + axis, bins[axis]) * bin +
              (point.to(bin.dtype()) + 0.5) * bin / count;
  Expr size = input.size(2 + axis);
  Tensor isRead = (point < count) & (at >= -1) & (at <= size);
  at = where(at > 0, minimum(at, size - 1), 0);
  Tensor fraction = at - floor(at);
  return {minimum(at.to(DType::I64) + upper, size - 1), isRead, count,
          where(upper == 1, fraction, 1 - fraction)};
}

/// The whole pixels that each bin touches.
Span Regions::pixels(int64_t axis) const {
  auto rounded = [&](int64_t side) {
    // Halves go away from zero.
    Tensor at = edge(axis, side), whole = trunc(at);
    return (whole + trunc(2 * (at - whole))).to(DType::I64);
  };
  // The position-sensitive kernel leaves out the last pixel of both the region
  // and the image.
  int64_t omitted = byPosition;
  Tensor start = rounded(0);
  Tensor bin = maximum(rounded(1) - start + (1 - omitted), 1).to(rois.dtype()) /
               bins[axis];
  auto inside = [&](const Tensor &offset) {
    return minimum(maximum(start + offset.to(DType::I64), 0),
                   input.size(2 + axis) - omitted);
  };
  Tensor which = positionsAlong(firstBinDim + axis, bins[axis]);
  Tensor first = inside(floor(which * bin));
  Tensor count = inside(ceil((which + 1) * bin)) - first;
  Tensor tap = positionsAlong(firstTapDim + axis, largest(count));
  return {first + tap, tap < count, count};
}

Tensor Regions::read(const Span &y, const Span &x) const {
  Exprs shape =
      shapeWith(y.index.size(firstTapDim), x.index.size(firstTapDim + 1));
  return builder().gather(
      input.widen(), shape,
      valuesOf({image.expand(shape), channel.expand(shape),
                y.index.expand(shape), x.index.expand(shape)}));
}

Tensor Regions::mean(const Span &y, const Span &x, const Tensor &count) const {
  Tensor terms =
      where(y.isRead & x.isRead, read(y, x) * (y.weight * x.weight), 0);
  return result(sum(terms, tapDims, true) / count, input.dtype());
}

Tensors Regions::inGroups(ArrayRef<DType> dtypes,
                          function_ref<Tensors(const Regions &)> pool) const {
  constexpr int64_t groupSize = 8;
  Expr count = rois.size(0);
  if (provablyLessEqual(count, groupSize))
    return pool(*this);
  Tensor sides = maximum(edge(0, 1) - edge(0, 0), edge(1, 1) - edge(1, 0));
  Tensor order =
      builder().argsort(flattened(sides), 0, /*descending=*/true, count);
  auto zeros = llvm::map_to_vector(
      dtypes, [&](DType dtype) { return result(0, dtype); });
  return repeat(
      ceilDiv(count, groupSize), zeros,
      [&](const Tensor &step, ArrayRef<Tensor> before) {
        // A gather clamps its indices, so the last group repeats a region.
        Tensor which = selectAlong(
            order, 0, step * groupSize + positions(Expr(groupSize), 0));
        Regions group = *this;
        group.rois = selectAlong(rois, 0, which);
        group.image = selectAlong(image, 0, which);
        Tensors parts = pool(group);
        for (auto [part, all] : llvm::zip_equal(parts, before))
          part = builder().scatterDistinct(
              all, part, indicesAlong(0, spread(which, part.shape(), 0)));
        return parts;
      });
}

Tensor Regions::align(int64_t ratio, bool aligned) const {
  auto pool = [&](const Regions &group) {
    Span y = group.samples(0, ratio, aligned),
         x = group.samples(1, ratio, aligned);
    Tensor count = y.count * x.count;
    return Tensors{group.mean(y, x, byPosition ? count : maximum(count, 1))};
  };
  return (ratio > 0 ? pool(*this) : inGroups(input.dtype(), pool))[0];
}

/// The largest pixel of each bin and its first position. NaN never wins.
static Tensors poolLargest(const Regions &regions) {
  constexpr double lowest = std::numeric_limits<float>::lowest();
  Span y = regions.pixels(0), x = regions.pixels(1);
  Tensor values = regions.read(y, x);
  Tensor competes = y.isRead & x.isRead & (values > lowest);
  Tensor best = amax(where(competes, values, lowest), tapDims, true);
  Expr width = regions.input.size(3), none = regions.input.size(2) * width;
  Tensor position = reduce(
      Combiner::Min,
      where(competes & (values == best), y.index * width + x.index, none),
      tapDims, true);
  return {regions.result(where((y.count > 0) & (x.count > 0), best, 0),
                         regions.input.dtype()),
          regions.result(where(position == none, -1, position), DType::I32)};
}

void addRegions(Table &table) {
#define SCHEMA(NAME, OTHERS)                                                   \
  "torchvision." NAME "(Tensor input, Tensor rois, float spatial_scale, "      \
  "SymInt pooled_height, SymInt pooled_width" OTHERS ")"
  table.add(SCHEMA("roi_align", ", int sampling_ratio, bool aligned"),
            [](Tensor input, Tensor rois, double scale, Expr height, Expr width,
               int64_t ratio, bool aligned) {
              Regions regions(input, rois, scale, {height, width}, false);
              return regions.align(ratio, aligned);
            });
  table.add(SCHEMA("ps_roi_align", ", int sampling_ratio"),
            [](Tensor input, Tensor rois, double scale, Expr height, Expr width,
               int64_t ratio) {
              Regions regions(input, rois, scale, {height, width}, true);
              return Tensors{regions.align(ratio, true),
                             regions.result(regions.channel, DType::I32)};
            });
  table.add(SCHEMA("roi_pool", ""), [](Tensor input, Tensor rois, double scale,
                                       Expr height, Expr width) {
    return Regions(input, rois, scale, {height, width}, false)
        .inGroups({input.dtype(), DType::I32}, poolLargest);
  });
  table.add(
      SCHEMA("ps_roi_pool", ""),
      [](Tensor input, Tensor rois, double scale, Expr height, Expr width) {
        Regions regions(input, rois, scale, {height, width}, true);
        auto pool = [](const Regions &group) {
          Span y = group.pixels(0), x = group.pixels(1);
          return Tensors{group.mean(y, x, maximum(y.count * x.count, 1))};
        };
        return Tensors{regions.inGroups(input.dtype(), pool)[0],
                       regions.result(regions.channel, DType::I32)};
      });
#undef SCHEMA
}

} // namespace thunderc::importer
