//===- Indexing.cpp - Where an element of a view comes from ---------------===//

#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Strides.h"

using namespace thunderc;
using namespace thunderc::prims;

Exprs BroadcastInDimOp::getSourceIndex(ArrayRef<Expr> index) {
  Exprs source;
  for (auto [size, dim] : llvm::zip_equal(sizesOf(getInput()), getDims()))
    source.push_back(size == 1 ? 0 : index[dim]);
  return source;
}

Exprs ReshapeOp::getSourceIndex(ArrayRef<Expr> index) {
  ArrayRef<Expr> from = sizesOf(getInput()), to = getType().getSizes();
  Exprs source(from.size());
  if (getType().isEmpty())
    return source;
  // Runs of dimensions with equal products are mapped apart. An index that is
  // out of range in one of them, as under padding, then spares the others.
  for (size_t f = 0, t = 0; f < from.size() && t < to.size();) {
    size_t firstFrom = f, firstTo = t;
    Expr left = from[f++], right = to[t++];
    while (left != right && (f < from.size() || t < to.size())) {
      if (t == to.size() || (f < from.size() && left.hint() < right.hint()))
        left *= from[f++];
      else
        right *= to[t++];
    }
    ArrayRef<Expr> fromRun = from.slice(firstFrom, f - firstFrom);
    ArrayRef<Expr> toRun = to.slice(firstTo, t - firstTo);
    Expr offset = Layout{toRun, contiguousStrides(toRun)}.offsetOf(
        index.slice(firstTo, t - firstTo));
    llvm::copy(Layout{fromRun, contiguousStrides(fromRun)}.indexOf(offset),
               source.begin() + firstFrom);
  }
  return source;
}

Exprs TransposeOp::getSourceIndex(ArrayRef<Expr> index) {
  Exprs source(index.size());
  for (auto [position, dim] : llvm::zip_equal(index, getPermutation()))
    source[dim] = position;
  return source;
}

Exprs SqueezeOp::getSourceIndex(ArrayRef<Expr> index) {
  Exprs source;
  for (int64_t dim = 0; dim < typeOf(getInput()).getRank(); ++dim)
    source.push_back(
        llvm::is_contained(getDims(), dim) ? 0 : index.consume_front());
  return source;
}

Exprs SliceOp::getSourceIndex(ArrayRef<Expr> index) {
  Exprs source;
  for (auto [position, start, step] : llvm::zip(index, getStarts(), getSteps()))
    source.push_back(start + position * step);
  return source;
}

Exprs ReindexOp::getSourceIndex(ArrayRef<Expr> index) {
  return getMap().at(index);
}

Exprs FlipOp::getSourceIndex(ArrayRef<Expr> index) {
  Exprs source(index);
  for (int64_t dim : getDims())
    source[dim] = getType().getSizes()[dim] - 1 - index[dim];
  return source;
}
