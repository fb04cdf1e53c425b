//===- Along.h - Working along one dimension --------------------*- C++ -*-===//
//
// Dimensions here are not negative, and indices have been checked.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_OPERATIONS_ALONG_H
#define THUNDERC_IMPORT_OPERATIONS_ALONG_H

#include "Table/Table.h"

#include "llvm/Support/Format.h"

namespace thunderc::importer {

/// For messages, in which a double would have two decimals.
inline auto shortly(double number) { return llvm::format("%g", number); }

inline Exprs replaced(ArrayRef<Expr> list, int64_t dim, const Expr &value) {
  Exprs result(list);
  result[dim] = value;
  return result;
}

inline Exprs sizesAlong(const Tensor &x, ArrayRef<int64_t> dims) {
  return llvm::map_to_vector<4>(dims, [&](int64_t dim) { return x.size(dim); });
}

/// Appends dimensions of size 1 until there are `rank`.
inline Tensor padRank(const Tensor &x, int64_t rank) {
  return keepDims(x, dimRange(x.rank(), rank), std::max(rank, x.rank()));
}

/// Most operators treat a 0-d tensor as a vector of one element.
inline Tensor atLeast1d(const Tensor &x) { return padRank(x, 1); }
inline Tensor flattened(const Tensor &x) { return x.reshape(x.numel()); }

/// The dimensions that a reduction names; naming none means all.
inline Ints reducedDims(const Tensor &x, const std::optional<Ints> &dims) {
  return dims && !dims->empty() ? wrapDims(*dims, x.rank())
                                : dimRange(0, x.rank());
}

/// What sums and products of `x` are held in, unless the caller says.
inline DType accumulatorType(const Tensor &x, MaybeDType given = {}) {
  return given.value_or(x.is(Bits) ? DType::I64 : x.dtype());
}

/// Spreads a vector, or one element, along `dim` of `shape`.
inline Tensor spread(const Tensor &vector, ArrayRef<Expr> shape, int64_t dim) {
  return builder().broadcastInDim(atLeast1d(vector), shape, dim);
}

/// Each element's own position, but `index` in place of the one along `dim`.
inline SmallVector<mlir::Value> indicesAlong(int64_t dim, const Tensor &index) {
  return llvm::map_to_vector(dimRange(0, index.rank()), [&](int64_t other) {
    return (other == dim ? index : positions(index.shape(), other)).value();
  });
}

inline Tensor gatherAlong(const Tensor &x, int64_t dim, const Tensor &index) {
  return builder().gather(x, index.shape(), indicesAlong(dim, index));
}

/// `x.index_select(dim, vector)`.
inline Tensor selectAlong(const Tensor &x, int64_t dim, const Tensor &vector) {
  return gatherAlong(
      x, dim, spread(vector, replaced(x.shape(), dim, vector.numel()), dim));
}

inline Tensor moved(const Tensor &x, int64_t from, int64_t to) {
  return call("aten.movedim.int", {x, from, to}).as<Tensor>();
}

/// Cuts the last dimension to `length`, or pads it with zeros.
inline Tensor fitted(const Tensor &x, const Expr &length) {
  return call("aten.constant_pad_nd", {x, Exprs{0, length - x.size(-1)}})
      .as<Tensor>();
}

/// A list of ints as a vector.
inline Tensor vectorOf(ArrayRef<Expr> items) {
  Ints known;
  for (const Expr &item : items)
    if (std::optional<int64_t> number = item.asConstant())
      known.push_back(*number);
  if (known.size() == items.size())
    return builder().constant(Expr(std::ssize(known)), DType::I64,
                              ArrayRef(known));
  return cat(llvm::map_to_vector(items,
                                 [](const Expr &item) {
                                   return full(Expr(1), item, DType::I64);
                                 }),
             0);
}

inline void requireIndexType(const Tensor &index) {
  require(
      index.dtype() == DType::I64 || index.dtype() == DType::I32,
      "expected dtype torch.int32 or torch.int64 for the index, but got {0}",
      index.dtype());
}

/// For each of `values`, how many elements of its sorted row come before it.
/// With `right`, equal ones do.
Tensor searchSorted(const Tensor &rows, const Tensor &values, bool right);
/// For each position below `count`, how many `marks` are at or before it.
Tensor countPassed(const Tensor &marks, const Expr &count);
/// The extreme along `dim`, which stays with size 1, and its first position.
Tensors extremeAlong(Combiner combiner, const Tensor &x, int64_t dim);
/// Runs `body` on `x` and a wrapped `dim`, even if `x` is 0-d, and then drops
/// that dimension, of size 1, from each result unless it is kept.
Tensors reduceAlong(const Tensor &x, int64_t dim, bool keepdim,
                    function_ref<Tensors(Tensor, int64_t)> body);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_ALONG_H
