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
