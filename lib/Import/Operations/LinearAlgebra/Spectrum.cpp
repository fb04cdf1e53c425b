//===- Spectrum.cpp - Singular values, and Hermitian eigenvalues ----------===//
//
// Small and symbolic sizes take Jacobi's rotations. A large matrix is reduced
// to a tridiagonal one.
//
//===----------------------------------------------------------------------===//

#include "Operations/LinearAlgebra/Matrices.h"

namespace thunderc::importer {

/// Up to 32 rows, rotations are as fast, and compile in a fifth of the time.
static bool isLarge(const Expr &size) {
  return size.asConstant().value_or(0) > 32;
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

/// The eigenvalues of `x x^H` are the squares of x's singular values. That
/// loses half of the digits, which leaves enough for single precision. x is
/// wide or square.
static Spectrum singularBySquares(const Tensor &x, const Tensor &scale,
                                  bool complete) {
  Eigenpairs pairs = Eigenpairs::byReduction(matrixProduct(x, adjoint(x)));
  Tensors sorted = sortedBy(sqrt(abs(pairs.values)) * scale, pairs.rows, true);
  return {adjoint(sorted[1]), sorted[0],
          basisFrom(adjoint(matrixProduct(sorted[1], x)),
                    complete ? widthOf(x) : heightOf(x))};
}

Spectrum Spectrum::singular(const Tensor &a, bool complete) {
  requireMatrices(a);
  checkStatus((~isfinite(a)).to(DType::I64), "linalg.svd");
  Expr m = heightOf(a), n = widthOf(a), count = diagonalLength(a);
  Tensor scale = scaleOf(inDouble(a), {-2, -1}), x = inDouble(a) * (1 / scale);
  bool isWide = provablyLessEqual(m, n);
  if (isLarge(count) && x.dtype() != a.dtype()) {
    Spectrum wide = singularBySquares(isWide ? x : adjoint(x), scale, complete);
    return isWide ? wide : Spectrum{wide.v, wide.values, wide.u};
  }
  Tensor rows = isWide ? x : Reflectors::of(x).r(count);
  // The eigenvectors of `rows rows^H` make the rows nearly orthogonal. Two or
  // three sweeps of rotations, in place of ten, then restore the lost digits.
  if (isLarge(count))
    rows = matrixProduct(
        Eigenpairs::byReduction(matrixProduct(rows, adjoint(rows))).rows, rows);
  rows = orthogonalised(rows, a.dtype());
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
  Eigenpairs pairs = isLarge(n) ? Eigenpairs::byReduction(x)
                                : Eigenpairs::byRotations(x, a.dtype());
  Tensors sorted = sortedBy(pairs.values * scale, pairs.rows, false);
  return {adjoint(sorted[1]), sorted[0], adjoint(sorted[1])};
}

} // namespace thunderc::importer
