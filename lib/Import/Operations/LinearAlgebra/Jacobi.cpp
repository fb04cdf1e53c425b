//===- Jacobi.cpp - Singular values, and Hermitian eigenvalues ------------===//
//
// Rotating pairs of a matrix's rows until all are orthogonal leaves the
// singular values times the right singular vectors. It takes more arithmetic
// than LAPACK's methods, but each step is the same for every matrix of a batch,
// and works on all the rows at once.
//
//===----------------------------------------------------------------------===//

#include "Operations/LinearAlgebra/Matrices.h"

namespace thunderc::importer {

static Tensor squaredLengths(const Tensor &rows) {
  return sum(squaredSize(rows), -1, true);
}

/// Rotates row i with row `step - i`, unless their cosine is within
/// `tolerance`. Gives the rows, and which of them turned.
static Tensors rotatePairs(const Tensor &rows, const Tensor &step,
                           const Tensor &tolerance) {
  // Beside a largest element near 1, such a row is rounding error. It may have
  // no direction left to turn to.
  constexpr double negligible = 1e-40;
  Tensor own = rowNumbers(rows);
  Tensor partner = step - own + where(step < own, heightOf(rows), 0);
  Tensor others = rowsAt(rows, partner);
  Tensor mine = squaredLengths(rows), theirs = rowsAt(mine, partner);
  Tensor inner = sum(rows * conj(others), -1, true), gap = theirs - mine;
  Tensor turns = (own < partner) & (minimum(mine, theirs) > negligible) &
                 (squaredSize(inner) > tolerance * tolerance * mine * theirs);
  Tensor root = copysign(sqrt(gap * gap + 4 * squaredSize(inner)), gap);
  Tensor tangent = where(turns, inner * (2 / (gap + root)), 0);
  // The first row of a pair decides for both.
  tangent = tangent - conj(rowsAt(tangent, partner));
  Tensor cosine = 1 / sqrt(1 + squaredSize(tangent));
  return {cosine * rows - cosine * tangent * others, turns};
}

/// `rows` is scaled, and in double precision. The result is wanted in `dtype`.
static Tensor orthogonalised(const Tensor &rows, DType dtype) {
  // About ten are usual.
  constexpr int64_t maxSweeps = 100;
  Tensor tolerance =
      maximum((2 + sqrt(Tensor(widthOf(rows)) * 1.0)) * epsilonOf(DType::F64),
              epsilonOf(dtype) / 1024);
  Tensor all = full(withLast(rows.shape(), Expr(1)), true, DType::Bool);
  Tensors last = repeatWhile(
      [&](ArrayRef<Tensor> state) {
        return call("aten.any", {state[1]}).as<Tensor>() &
               (state[2] < maxSweeps);
      },
      {rows, all, full({}, 0, DType::I64)},
      [&](ArrayRef<Tensor> state) {
        Tensors swept = repeat(heightOf(rows), {state[0], ~all},
                               [&](const Tensor &step, ArrayRef<Tensor> now) {
                                 Tensors next =
                                     rotatePairs(now[0], step, tolerance);
                                 return Tensors{next[0], now[1] | next[1]};
                               });
        swept.push_back(state[2] + 1);
        return swept;
      });
  return where(last[1], notANumber, last[0]);
}

/// Normalises orthogonal columns, the longest first, and finds directions for
/// those that are 0 or missing.
static Tensor basisFrom(const Tensor &columns, const Expr &width) {
  Reflectors factors = Reflectors::of(columns);
  Tensor signs = copysign(1, realPart(diagonalOf(factors.packed)));
  Tensor added =
      full(withLast(signs.shape(), width - signs.size(-1)), 1, DType::F64);
  return factors.q(width) * cat({signs, added}, -1).unsqueeze(-2);
}

/// The values, which are a column, as a vector; and the rows in the same order.
static Tensors sortedBy(const Tensor &values, const Tensor &rows,
                        bool descending) {
  Tensor order = builder().argsort(values, values.rank() - 2, descending,
                                   heightOf(values));
  return {rowsAt(values, order).squeeze(-1), rowsAt(rows, order)};
}

Spectrum Spectrum::singular(const Tensor &a, bool complete) {
  requireMatrices(a);
  checkStatus((~isfinite(a)).to(DType::I64), "linalg.svd");
  Expr m = heightOf(a), n = widthOf(a), count = diagonalLength(a);
  Tensor scale = scaleOf(inDouble(a), {-2, -1}), x = inDouble(a) * (1 / scale);
  Tensor rows = orthogonalised(
      provablyLessEqual(m, n) ? x : Reflectors::of(x).r(count), a.dtype());
  Tensors sorted = sortedBy(sqrt(squaredLengths(rows)) * scale, rows, true);
  Tensor v = basisFrom(adjoint(sorted[1]), complete ? n : count);
  Tensor u = basisFrom(matrixProduct(x, columnRange(v, 0, count)),
                       complete ? m : count);
  return {u, sorted[0], v};
}

Spectrum Spectrum::hermitian(const Tensor &a, Triangle triangle) {
  requireSquare(a);
  Expr n = heightOf(a);
  Tensor row = rowNumbers(a), column = columnNumbers(a);
  Tensor x = inDouble(triangle == Triangle::Lower ? a : adjoint(a));
  x = where(row == column, realPart(x), where(row > column, x, adjoint(x)));
  Tensor scale = scaleOf(x, {-2, -1});
  // LAPACK has formulas for the smallest matrices, which pass a NaN on.
  checkStatus((~isfinite(scale) & (Tensor(n) > 2)).to(DType::I64),
              "linalg.eigh");
  x = x * (1 / scale);
  // The singular vectors of a positive-definite matrix are its eigenvectors.
  Tensor shift = 1 + 1.25 * sqrt(sum(squaredSize(x), {-2, -1}, true));
  Tensor rows = orthogonalised(where(row == column, x + shift, x), a.dtype());
  rows = rows / sqrt(squaredLengths(rows));
  Tensor values = sum(realPart(matrixProduct(rows, x) * conj(rows)), -1, true);
  Tensors sorted = sortedBy(values * scale, rows, false);
  return {adjoint(sorted[1]), sorted[0], adjoint(sorted[1])};
}

} // namespace thunderc::importer
