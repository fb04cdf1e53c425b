//===- Resampling.cpp - Weighted sums along one dimension -----------------===//

#include "Operations/Layers/Resampling.h"

namespace thunderc::importer {

namespace {

/// Taps for dimension `dim` of a tensor, spread over the shape of the result
/// and a last dimension for the taps.
struct SpreadTaps {
  SpreadTaps(const Taps &taps, ArrayRef<Expr> inputShape, int64_t dim)
      : shape(inputShape) {
    int64_t rank = std::ssize(shape);
    shape[dim] = taps.indices.size(0);
    shape.push_back(taps.indices.size(1));
    auto spread = [&](const Tensor &x) -> Tensor {
      return builder().broadcastInDim(x, shape, {dim, rank});
    };
    for (int64_t k = 0; k < rank; ++k)
      indices.push_back(k == dim ? spread(taps.indices).to(DType::I64)
                                 : positions(shape, k));
    if (taps.weights)
      weights = spread(*taps.weights);
  }

  Exprs shape;
  SmallVector<mlir::Value> indices;
  MaybeTensor weights;
};

} // namespace

Tensor resample(const Tensor &x, ArrayRef<Taps> taps) {
  Tensor result = x;
  int64_t first = x.rank() - std::ssize(taps);
  // The last dimension takes gathers, so it goes when there are fewest rows.
  SmallVector<int64_t> dims;
  for (int64_t dim = x.rank() - 1; dim >= first; --dim) {
    bool shrinks =
        taps[dim - first].indices.size(0).hint() < x.size(dim).hint();
    dims.insert(shrinks ? dims.begin() : dims.end(), dim);
  }
  for (int64_t dim : dims) {
    SpreadTaps spread(taps[dim - first], result.shape(), dim);
    result = builder().gather(result, spread.shape, spread.indices);
    result = spread.weights ? sum(result.widen() * *spread.weights, -1)
                            : result.squeeze(-1);
  }
  return result.to(x.dtype());
}

/// Gives i32 weights, and how many bits of each are the fraction: as many as
/// let the largest fit an i16.
static std::pair<Tensor, Tensor> toFixedPoint(const Tensor &indices,
                                              Tensor weights) {
  constexpr int64_t mostBits = 22, longestClamped = 4;
  Tensor largest = amax(weights, {0, 1});
  // The taps that a border clamps to one pixel are added before the rounding,
  // and each partial sum counts for the largest. Longer kernels are cut
  // instead.
  if (Expr count = indices.size(1); provablyLessEqual(count, longestClamped)) {
    Tensor tap = positions({count, count}, 0),
           other = positions({count, count}, 1);
    Tensor same = indices.unsqueeze(2) == indices.unsqueeze(1);
    Tensor sums = sum(where(same & (other <= tap), weights.unsqueeze(1), 0), 2);
    largest = amax(sums, {0, 1});
    weights = where(amax(same & (other > tap), 2), 0, sums);
  }
  Tensor fits = largest * (2 << positions(Expr(mostBits), 0)) + 0.5 < 0x1p15;
  Tensor bits = sum(fits.to(DType::I32), 0);
  weights = weights * (1 << bits);
  return {(weights + copysign(0.5, weights)).to(DType::I32), bits};
}

Tensor resampleBytes(const Tensor &x, ArrayRef<Taps> taps) {
  Tensor result = x;
  int64_t dim = x.rank();
  // Each pass rounds, so the order shows.
  for (const Taps &along : llvm::reverse(taps)) {
    auto [weights, bits] = toFixedPoint(along.indices, *along.weights);
    SpreadTaps spread({along.indices, weights}, result.shape(), --dim);
    Tensor pixels = builder().gather(result, spread.shape, spread.indices);
    Tensor total = sum(pixels.to(DType::I32) * *spread.weights, -1);
    result = minimum(maximum((total + (1 << (bits - 1))) >> bits, 0), 255)
                 .to(DType::U8);
  }
  return result;
}

Tensor resampleBackward(const Tensor &grad, ArrayRef<Taps> taps,
                        ArrayRef<Expr> shape) {
  Exprs current(shape);
  int64_t dim = std::ssize(shape) - std::ssize(taps);
  for (auto [k, along] : llvm::enumerate(taps))
    current[dim + k] = along.indices.size(0);
  requireShape("grad_output", grad, current);
  Tensor result = grad.widen();
  for (const Taps &along : taps) {
    current[dim] = shape[dim];
    SpreadTaps spread(along, current, dim++);
    Tensor shares = result.unsqueeze(-1).expand(spread.shape);
    result =
        builder().scatter(full(current, 0, result.dtype()),
                          spread.weights ? shares * *spread.weights : shares,
                          spread.indices, Combiner::Sum);
  }
  return result.to(grad.dtype());
}

} // namespace thunderc::importer
