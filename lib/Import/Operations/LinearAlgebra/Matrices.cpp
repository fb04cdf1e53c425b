//===- Matrices.cpp - Batches of matrices, and eager's conventions --------===//

#include "Operations/LinearAlgebra/Matrices.h"

namespace thunderc::importer {

Tensor rowsAt(const Tensor &a, const Tensor &index) {
  if (std::optional<Expr> row =
          index.isNumber() ? knownSize(index) : std::nullopt)
    return rowRange(a, *row, *row + 1);
  Expr count = index.rank() == 0 ? 1 : heightOf(index);
  return gatherAlong(a, a.rank() - 2,
                     index.expand(withLast(a.shape(), {count, widthOf(a)})));
}

Tensor withRowAt(const Tensor &a, const Tensor &index, const Tensor &row) {
  Exprs shape = withLast(a.shape(), {1, widthOf(a)});
  return builder().scatterDistinct(
      a, row.expand(shape), indicesAlong(a.rank() - 2, index.expand(shape)));
}

Tensor diagonalOf(const Tensor &a) {
  Exprs shape = withLast(a.shape().drop_back(), diagonalLength(a));
  Exprs indices = axesOf(shape);
  indices.push_back(indices.back());
  return builder().reindex(a, shape, indices);
}

Tensor unitLowerTriangle(const Tensor &a) {
  return where(rowNumbers(a) > columnNumbers(a), a,
               identityLike(a, heightOf(a), widthOf(a)));
}

Tensor identityLike(const Tensor &model, const Expr &height,
                    const Expr &width) {
  return (positions({height, 1}, 0) == positions({1, width}, 1))
      .to(model.dtype())
      .expand(withLast(model.shape(), {height, width}));
}

Tensor batchedWith(const Tensor &a, const Tensor &other) {
  Exprs shape = broadcastShape(batchOf(a), batchOf(other));
  shape.append({heightOf(a), widthOf(a)});
  return a.expand(shape);
}

Tensor matrixProduct(const Tensor &a, const Tensor &b) {
  Tensor lhs = a.unsqueeze(-2), rhs = transposed(b).unsqueeze(-3);
  Exprs shape = broadcastShape({lhs, rhs});
  return builder().dot(lhs.expand(shape), rhs.expand(shape),
                       std::ssize(shape) - 1);
}

Tensor peakOf(const Tensor &sizes, ArrayRef<int64_t> dims) {
  return sizes.numel() == 0 ? sum(sizes, dims, true)
                            : maximum(amax(sizes, dims, true), 0);
}

Tensor scaleOf(const Tensor &x, ArrayRef<int64_t> dims) {
  constexpr int64_t exponentBits = int64_t{0x7ff} << 52;
  Tensor bits = builder().bitcast(peakOf(abs(x), dims), DType::I64);
  return maximum(builder().bitcast(bits & exponentBits, DType::F64),
                 std::numeric_limits<double>::min());
}

void requireMatrices(const Tensor &a) {
  require(a.rank() >= 2,
          "expected a matrix or a batch of them, but got shape {0}", a.shape());
  require(a.is(Inexact) && !isHalf(a.dtype()),
          "expected float32, float64 or a complex dtype, but got {0}",
          a.dtype());
}

void requireSquare(const Tensor &a) {
  requireMatrices(a);
  require(demandEqual(heightOf(a), widthOf(a)),
          "expected square matrices, but got shape {0}", a.shape());
}

void requireSystem(const Tensor &a, const Tensor &b, bool left) {
  requireSquare(a);
  requireMatrices(b);
  requireSameDType(a, {b});
  require(demandEqual(widthOf(a), left ? heightOf(b) : widthOf(b)),
          "incompatible shapes {0} and {1} for the equation {2} = B", a.shape(),
          b.shape(), left ? "AX" : "XA");
}

bool holdsVectors(const Tensor &a, const Tensor &b) {
  auto areAlike = [](const Expr &x, const Expr &y) {
    return x.hint() == y.hint();
  };
  ArrayRef<Expr> vectors = a.shape().drop_back();
  return b.rank() == 1 || (b.rank() == a.rank() - 1 &&
                           llvm::equal(b.shape(), vectors, areAlike) &&
                           demandEqual(b.shape(), vectors));
}

Tensor columnMajor(const Tensor &a) {
  if (a.rank() < 2)
    return contiguousCopy(a);
  Ints order = dimRange(0, a.rank());
  std::swap(order[a.rank() - 2], order.back());
  return builder().layout(a, LayoutRule::Order, {},
                          Exprs(order.begin(), order.end()));
}

Tensor firstFailure(const Tensor &failed) {
  Expr count = failed.size(-1);
  Tensor fromEnd =
      peakOf(where(failed, count - positions(count, 0), 0), -1).squeeze(-1);
  return contiguousCopy(
      where(fromEnd == 0, 0, count + 1 - fromEnd).to(DType::I32));
}

void checkStatus(const Tensor &status, StringRef name) {
  static constexpr std::pair<const char *, const char *> reasons[] = {
      {"inv",
       "the diagonal element {} is zero, so the input matrix is singular"},
      {"solve", "the solver failed because the input matrix is singular"},
      {"cholesky", "the input is not positive-definite (the leading minor of "
                   "order {} is not)"},
      {"lstsq", "the input matrix does not have full rank (error code: {})"},
      {"lu_factor", "the diagonal element {} of U is zero"},
      {"",
       "the algorithm failed to converge because the input matrix contained "
       "non-finite values"}};
  const auto *reason = llvm::find_if(
      reasons, [&](const auto &entry) { return name.contains(entry.first); });
  builder().check(status == 0, FailureKind::Assertion,
                  (name + ": " + reason->second).str(), status.to(DType::I64));
}

} // namespace thunderc::importer
