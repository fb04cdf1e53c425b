//===- Layers.h - What the layers of networks share -------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_LAYERS_LAYERS_H
#define THUNDERC_IMPORT_OPERATIONS_LAYERS_LAYERS_H

#include "Operations/Requirements.h"

namespace thunderc::importer {

using Flags = SmallVector<bool, 3>;

/// `shape` with other sizes for its last dimensions.
inline Exprs withLast(ArrayRef<Expr> shape, ArrayRef<Expr> last) {
  Exprs result(shape.drop_back(last.size()));
  llvm::append_range(result, last);
  return result;
}

/// An input of channels with `rank` further dimensions, or a batch of those.
/// Only the batch may be empty.
inline void requireImages(const Tensor &x, int64_t rank) {
  requireRank("the input", x, rank + 1, rank + 2);
  require(demandElements(x.shape().take_back(rank + 1)),
          "only the batch dimension may have size 0, but got shape {0}",
          x.shape());
}

/// Floats as the layers compute with them.
inline Tensor widenFloats(const Tensor &x) {
  requireKind(x.dtype(), Floats);
  return x.widen();
}

inline Tensor meanOver(const Tensor &x, ArrayRef<int64_t> dims,
                       bool keepdim = false) {
  Expr count = 1;
  for (int64_t dim : dims)
    count *= x.size(dim);
  return sum(x, dims, keepdim) / count;
}

/// Every dimension but the second, which holds the channels.
inline Ints nonChannelDims(int64_t rank) {
  Ints dims = dimRange(0, rank);
  dims.erase(dims.begin() + 1);
  return dims;
}

/// Makes a value for each channel broadcast against a batch of `rank`.
inline Tensor perChannel(const Tensor &values, int64_t rank) {
  return keepDims(values.reshape(values.numel()), nonChannelDims(rank), rank);
}

/// The results of a backward operator: None where `wanted` is false.
inline Object maskGradients(ArrayRef<Tensor> gradients, const Flags &wanted) {
  require(wanted.size() == gradients.size(),
          "expected an output_mask of length {0}, but got {1}",
          gradients.size(), wanted.size());
  SmallVector<Object, 3> results;
  for (auto [gradient, keep] : llvm::zip_equal(gradients, wanted))
    results.push_back(keep ? Object(gradient) : Object());
  return results;
}

inline Tensor sigmoid(const Tensor &x) { return 1 / (1 + exp(-x)); }

inline Tensor logSigmoid(const Tensor &x) {
  return minimum(x, 0) - log1p(exp(-abs(x)));
}

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_LAYERS_LAYERS_H
