//===- Triangular.cpp - Triangular solves, and Cholesky's factorisation ---===//

#include "Operations/LinearAlgebra/Matrices.h"

namespace thunderc::importer {

static Tensor substitute(const Tensor &a, const Tensor &b, Triangle triangle,
                         Diagonal diagonal, Blocking blocking) {
  Expr n = heightOf(a);
  bool isUpper = triangle == Triangle::Upper;
  if (int64_t half = blocking.cut(n)) {
    using Span = std::pair<Expr, Expr>;
    Span first{0, half}, second{half, n};
    if (isUpper)
      std::swap(first, second);
    auto rows = [](const Tensor &x, const Span &span) {
      return rowRange(x, span.first, span.second);
    };
    auto block = [&](const Span &down, const Span &across) {
      return columnRange(rows(a, down), across.first, across.second);
    };
    Tensor x = substitute(block(first, first), rows(b, first), triangle,
                          diagonal, blocking);
    Tensor y =
        substitute(block(second, second),
                   rows(b, second) - matrixProduct(block(second, first), x),
                   triangle, diagonal, blocking);
    return isUpper ? cat({y, x}, -2) : cat({x, y}, -2);
  }
  return repeat(n, b, [&](const Tensor &step, ArrayRef<Tensor> state) {
    const Tensor &x = state[0];
    Tensor j = isUpper ? n - 1 - step : step, row = rowNumbers(x);
    Tensor column = columnAt(a, j), solved = rowsAt(x, j);
    if (diagonal == Diagonal::Stored)
      solved = solved / rowsAt(column, j);
    return Tensors{where(isUpper ? row < j : row > j, x - column * solved,
                         where(row == j, solved, x))};
  })[0];
}

Tensor solveTriangular(const Tensor &a, const Tensor &b, Triangle triangle,
                       Diagonal diagonal, std::optional<Blocking> blocking) {
  return substitute(a, batchedWith(b, a), triangle, diagonal,
                    blocking.value_or(Blocking(heightOf(a))));
}

/// Solves `a x = b`, or with `transpose` `a^T x = b`.
static Tensor solveAsTold(const Tensor &a, const Tensor &b, bool upper,
                          bool transpose, bool unit) {
  return solveTriangular(transpose ? transposed(a) : a, b,
                         upper != transpose ? Triangle::Upper : Triangle::Lower,
                         unit ? Diagonal::Ones : Diagonal::Stored);
}

/// L of `a = L L^H`, from the lower triangle. From the first minor that is not
/// positive-definite on, the diagonal is 0 or NaN.
static Tensor choleskyFactor(const Tensor &a, Blocking blocking) {
  Expr n = heightOf(a);
  if (int64_t half = blocking.cut(n)) {
    Tensor left = columnRange(a, 0, half);
    Tensor top = choleskyFactor(rowRange(left, 0, half), blocking);
    Tensor beside = substitute(top, adjoint(rowRange(left, half, n)),
                               Triangle::Lower, Diagonal::Stored, blocking);
    Tensor rest = rowRange(columnRange(a, half, n), half, n) -
                  matrixProduct(adjoint(beside), beside);
    return cat({cat({top, fullLike(beside, 0)}, -1),
                cat({adjoint(beside), choleskyFactor(rest, blocking)}, -1)},
               -2);
  }
  Tensor row = rowNumbers(a), column = columnNumbers(a);
  Tensor factor = repeat(n, a, [&](const Tensor &j, ArrayRef<Tensor> state) {
    const Tensor &x = state[0];
    Tensor below = columnAt(x, j), root = sqrt(realPart(rowsAt(below, j)));
    below = where(row == j, root, below / root);
    return Tensors{where(column > j, x - below * adjoint(below),
                         where(column == j, below, x))};
  })[0];
  return where(row >= column, factor, 0);
}

static Tensors cholesky(Tensor a, bool upper, bool checks) {
  requireSquare(a);
  Tensor factor =
      choleskyFactor(upper ? transposed(a) : a, Blocking(heightOf(a)));
  Tensor status = firstFailure(~(realPart(diagonalOf(factor)) > 0));
  if (checks)
    checkStatus(status, "linalg.cholesky");
  return {columnMajor(upper ? transposed(factor) : factor), status};
}

static Tensor choleskySolve(Tensor b, Tensor factor, bool upper) {
  requireSystem(factor, b);
  Tensor lower = upper ? adjoint(factor) : factor;
  return columnMajor(solveTriangular(adjoint(lower),
                                     solveTriangular(lower, b, Triangle::Lower),
                                     Triangle::Upper));
}

void addTriangular(Table &table) {
  table.laidOut("aten.linalg_solve_triangular(Tensor self, Tensor B, *, bool "
                "upper, bool left=True, bool unitriangular=False)",
                [](Tensor a, Tensor b, bool upper, bool left, bool unit) {
                  requireSystem(a, b, left);
                  Tensor x = solveAsTold(a, left ? b : transposed(b), upper,
                                         !left, unit);
                  return columnMajor(left ? x : transposed(x));
                });
  table.laidOut("aten.triangular_solve(Tensor self, Tensor A, bool upper=True, "
                "bool transpose=False, bool unitriangular=False)",
                [](Tensor b, Tensor a, bool upper, bool transpose, bool unit) {
                  requireSystem(a, b);
                  return Tensors{
                      columnMajor(solveAsTold(a, b, upper, transpose, unit)),
                      columnMajor(batchedWith(a, b))};
                });
  table.laidOut(
      "aten.linalg_cholesky_ex(Tensor self, *, bool upper=False, bool "
      "check_errors=False)",
      cholesky);
  table.laidOut(
      "aten.linalg_cholesky(Tensor self, *, bool upper=False)",
      [](Tensor a, bool upper) { return cholesky(a, upper, true)[0]; });
  table.laidOut(
      "aten.cholesky_solve(Tensor self, Tensor input2, bool upper=False)",
      choleskySolve);
  table.laidOut(
      "aten.cholesky_inverse(Tensor self, bool upper=False)",
      [](Tensor factor, bool upper) {
        requireSquare(factor);
        checkStatus(firstFailure(diagonalOf(factor) == 0), "cholesky_inverse");
        Expr n = heightOf(factor);
        return choleskySolve(identityLike(factor, n, n), factor, upper);
      });
  table.add(
      "aten._linalg_check_errors(Tensor info, str api_name, *, bool is_matrix)",
      checkStatus);
}

} // namespace thunderc::importer
