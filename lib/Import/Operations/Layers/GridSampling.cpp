//===- GridSampling.cpp - Reading images at given coordinates -------------===//

#include "Operations/Layers/Resampling.h"

namespace thunderc::importer {

namespace {

enum class Interpolation : uint8_t { Linear, Nearest, Cubic };
enum class Outside : uint8_t { Zeros, Border, Reflection };

/// One of the pixels that a result mixes, or one of its coordinates.
struct Neighbour {
  Tensors indices;
  Tensor weight = 1, isInside = true;
  /// The weight's derivative by each coordinate, innermost first.
  Tensors slopes = {};

  Tensor read(const Tensor &x) const {
    return where(
        isInside,
        builder().gather(x.widen(), indices[0].shape(), valuesOf(indices)), 0);
  }
};

struct Sampler {
  Interpolation interpolation;
  Outside outside;
  bool alignCorners;

  /// The new coordinate, and its derivative by the old one.
  std::pair<Tensor, Tensor> bringInside(Tensor at, const Expr &size) const;
  SmallVector<Neighbour, 4> neighbours(const Tensor &normalized,
                                       const Expr &size) const;
};

} // namespace

/// The derivative of cubicKernel.
static Tensor cubicSlope(const Tensor &distance, double a = -0.75) {
  Tensor x = abs(distance);
  return sign(distance) * where(x <= 1, (3 * (a + 2) * x - 2 * (a + 3)) * x,
                                (3 * a * x - 10 * a) * x + 8 * a);
}

std::pair<Tensor, Tensor> Sampler::bringInside(Tensor at,
                                               const Expr &size) const {
  Tensor slope = 1;
  if (outside == Outside::Zeros)
    return {at, slope};
  if (outside == Outside::Reflection) {
    double edge = alignCorners ? 0 : -0.5;
    Expr period = 2 * (size - alignCorners);
    Tensor phase = apply(Function::Fmod, {abs(at - edge), period});
    slope = where((at < edge) == (2 * phase < period), -1, 1);
    at = minimum(phase, period - phase) + edge;
  }
  // NaN goes to the first pixel.
  return {where(at > 0, minimum(at, size - 1), 0),
          where((at > 0) & (at < size - 1), slope, 0)};
}

SmallVector<Neighbour, 4> Sampler::neighbours(const Tensor &normalized,
                                              const Expr &size) const {
  Tensor scale = Tensor(size - alignCorners) * 0.5,
         at = (normalized + 1) * scale;
  if (!alignCorners)
    at = at - 0.5;
  auto pixel = [&](const Tensor &index, const Tensor &weight,
                   const Tensor &slope) {
    Tensor isInside = (index >= 0) & (index < size);
    return Neighbour{{where(isInside, index, 0).to(DType::I64)},
                     weight,
                     isInside,
                     {slope.to(at.dtype()) * scale}};
  };
  if (interpolation == Interpolation::Cubic)
    return llvm::map_to_vector<4>(dimRange(-1, 3), [&](int64_t offset) {
      Tensor distance = at - floor(at) - offset;
      return pixel(bringInside(floor(at) + offset, size).first,
                   cubicKernel(distance), cubicSlope(distance));
    });
  auto [inside, slope] = bringInside(at, size);
  if (interpolation == Interpolation::Nearest)
    return {pixel(round(inside), 1, 0)};
  Tensor below = floor(inside), fraction = inside - below;
  return {pixel(below, 1 - fraction, -slope),
          pixel(below + 1, fraction, slope)};
}

static SmallVector<Neighbour, 4> cornersOf(const Tensor &x, const Tensor &grid,
                                           int64_t interpolation,
                                           int64_t outside, bool alignCorners) {
  requireRank("the input", x, 4, 5);
  requireSameDType(x, {grid});
  int64_t rank = x.rank() - 2;
  require(grid.rank() == x.rank() && demandEqual(grid.size(0), x.size(0)) &&
              grid.size(-1) == rank && demandElements(x.shape().drop_front(2)),
          "a grid of shape {0} does not suit an input of shape {1}",
          grid.shape(), x.shape());
  require(interpolation >= 0 && interpolation <= (rank == 2 ? 2 : 1) &&
              outside >= 0 && outside <= 2,
          "interpolation_mode {0} and padding_mode {1} are not valid for {2}-d "
          "images",
          interpolation, outside, rank);
  Sampler sampler{Interpolation(interpolation), Outside(outside), alignCorners};

  Exprs shape(grid.shape().drop_back());
  shape.insert(shape.begin() + 1, x.size(1));
  SmallVector<Neighbour, 4> corners = {
      {{positions(shape, 0), positions(shape, 1)}}};
  for (int64_t k = 0; k < rank; ++k) {
    // The grid lists coordinates innermost first.
    Tensor normalized = widenFloats(grid).select(-1, rank - 1 - k).unsqueeze(1);
    SmallVector<Neighbour, 4> extended;
    for (const Neighbour &next : sampler.neighbours(normalized, x.size(2 + k)))
      for (Neighbour corner : corners) {
        corner.indices.push_back(next.indices[0].expand(shape));
        Tensors slopes{corner.weight * next.slopes[0]};
        for (const Tensor &slope : corner.slopes)
          slopes.push_back(slope * next.weight);
        extended.push_back({corner.indices, corner.weight * next.weight,
                            corner.isInside & next.isInside, slopes});
      }
    corners = extended;
  }
  return corners;
}

static Tensor sampleGrid(Tensor x, Tensor grid, int64_t interpolation,
                         int64_t outside, bool alignCorners) {
  Tensor result = 0;
  for (const Neighbour &corner :
       cornersOf(x, grid, interpolation, outside, alignCorners))
    result = result + corner.read(x) * corner.weight;
  return result.to(x.dtype());
}

static Object sampleGridBackward(Tensor grad, Tensor x, Tensor grid,
                                 int64_t interpolation, int64_t outside,
                                 bool alignCorners, Flags wanted) {
  auto corners = cornersOf(x, grid, interpolation, outside, alignCorners);
  requireSameDType(x, {grad});
  requireShape("grad_output", grad, corners[0].indices[0].shape());
  Tensor ofImages = fullLike(x.widen(), 0);
  Tensors ofGrid(x.rank() - 2, 0);
  for (const Neighbour &corner : corners) {
    ofImages = builder().scatter(
        ofImages, where(corner.isInside, grad.widen() * corner.weight, 0),
        valuesOf(corner.indices), Combiner::Sum);
    for (auto [total, slope] : llvm::zip_equal(ofGrid, corner.slopes))
      total = total + corner.read(x) * slope;
  }
  for (Tensor &total : ofGrid)
    total = sum(total * grad.widen(), 1).unsqueeze(-1);
  // Eager gives the grid's gradient whether it is wanted or not.
  if (wanted.size() == 2)
    wanted[1] = true;
  return maskGradients({ofImages.to(x.dtype()), cat(ofGrid, -1).to(x.dtype())},
                       wanted);
}

static Tensor affineGrid(Tensor theta, Exprs shape, bool alignCorners) {
  int64_t rank = std::ssize(shape) - 2;
  require(rank == 2 || rank == 3, "expected a size of 4 or 5, but got {0}",
          shape);
  requireShape("theta", theta, {shape[0], rank, rank + 1});
  Exprs points(shape.begin() + 2, shape.end());
  points.push_back(1);
  auto column = [&](int64_t k) {
    return keepDims(widenFloats(theta).select(2, k), dimRange(1, rank + 1),
                    rank + 2);
  };
  Tensor result = column(rank);
  for (int64_t k = 0; k < rank; ++k) {
    const Expr &size = points[rank - 1 - k];
    Tensor centred = 2 * positions(points, rank - 1 - k) - (size - 1);
    result = result + column(k) * (centred.to(result.dtype()) /
                                   max(size - alignCorners, 1));
  }
  return result.to(theta.dtype());
}

void addGridSampling(Table &table) {
  table.add("aten.grid_sampler|aten.grid_sampler_2d|aten.grid_sampler_3d("
            "Tensor input, Tensor grid, int interpolation_mode, int "
            "padding_mode, bool align_corners)",
            sampleGrid);
  table.add(
      "aten.grid_sampler_2d_backward|aten.grid_sampler_3d_backward(Tensor "
      "grad_output, Tensor input, Tensor grid, int interpolation_mode, int "
      "padding_mode, bool align_corners, bool[2] output_mask)",
      sampleGridBackward);
  table.add("aten.affine_grid_generator(Tensor theta, SymInt[] size, bool "
            "align_corners)",
            affineGrid);
}

} // namespace thunderc::importer
