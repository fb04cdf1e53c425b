//===- Tridiagonal.cpp - Reducing a Hermitian matrix to three diagonals ---===//
//
// A reflection H = 1 - tau v v^H clears a column below the subdiagonal, and A
// becomes H^H A H = A - v w^H - w v^H, where w comes from the product A v. So
// that a step passes over A only once, it leaves its update to the next step,
// which makes it while it computes its own product.
//
//===----------------------------------------------------------------------===//

#include "Operations/LinearAlgebra/Matrices.h"

namespace thunderc::importer {

namespace {
/// `Q^H A Q` has these diagonals. Row j of `vectors` is the v of Q's factor j.
struct Reduced {
  Tensor diagonal, offDiagonal, vectors, tau;
};
} // namespace

/// Clears the first `steps` columns. Also gives the part of the matrix that is
/// still to be reduced.
static std::pair<Reduced, Tensor> reduceColumns(const Tensor &a,
                                                const Expr &steps) {
  Expr n = heightOf(a);
  auto zeros = [&](const Expr &height, const Expr &width, DType dtype) {
    return full(withLast(a.shape(), {height, width}), 0, dtype);
  };
  enum : uint8_t { A, V, W, Diagonal, OffDiagonal, Vectors, Tau };
  auto updated = [](ArrayRef<Tensor> state) {
    return state[A] - state[V] * adjoint(state[W]) -
           state[W] * adjoint(state[V]);
  };
  Tensor none = zeros(n, 1, a.dtype()), reals = zeros(steps, 1, DType::F64);
  Tensors last =
      repeat(steps,
             {a, none, none, reals, reals, zeros(steps, n, a.dtype()),
              zeros(steps, 1, a.dtype())},
             [&](const Tensor &j, ArrayRef<Tensor> state) {
               // The column is read as the row, which is contiguous.
               Tensor column = adjoint(rowsAt(state[A], j)) -
                               state[V] * conj(rowsAt(state[W], j)) -
                               state[W] * conj(rowsAt(state[V], j));
               // The last step gives only its diagonal element.
               auto [v, tau, image] =
                   Reflection::clearing(column, minimum(j + 1, n - 1));
               Tensor next = updated(state);
               Tensor p = tau * sum(next * transposed(v), -1, true);
               Tensor w = p - 0.5 * tau * sum(conj(p) * v, -2, true) * v;
               return Tensors{
                   next,
                   v,
                   where(rowNumbers(a) > j, w, 0),
                   withRowAt(state[Diagonal], j, realPart(rowsAt(column, j))),
                   withRowAt(state[OffDiagonal], j, realPart(image)),
                   withRowAt(state[Vectors], j, transposed(v)),
                   withRowAt(state[Tau], j, tau)};
             });
  return {{last[Diagonal], last[OffDiagonal], last[Vectors], last[Tau]},
          rowRange(columnRange(updated(last), steps, n), steps, n)};
}

/// Each block of columns works on a smaller matrix than the last.
static Reduced reduceBlocks(const Tensor &a, Blocking blocking) {
  int64_t steps = blocking.peel(heightOf(a));
  auto [first, rest] = reduceColumns(a, steps == 0 ? heightOf(a) : steps);
  if (steps == 0)
    return first;
  Reduced second = reduceBlocks(rest, blocking);
  Tensor gap = full(withLast(a.shape(), {heightOf(rest), steps}), 0, a.dtype());
  return {cat({first.diagonal, second.diagonal}, -2),
          cat({first.offDiagonal, second.offDiagonal}, -2),
          cat({first.vectors, cat({gap, second.vectors}, -1)}, -2),
          cat({first.tau, second.tau}, -2)};
}

Eigenpairs Eigenpairs::byReduction(const Tensor &a) {
  Expr n = heightOf(a);
  Reduced reduced = reduceBlocks(a, Blocking(n));
  Eigenpairs pairs = ofTridiagonal(
      reduced.diagonal.squeeze(-1),
      where(rowNumbers(a) < n - 1, reduced.offDiagonal, 0).squeeze(-1));
  // Q leaves the first coordinate alone.
  Reflectors q{
      transposed(columnRange(rowRange(reduced.vectors, 0, n - 1), 1, n)),
      transposed(rowRange(reduced.tau, 0, n - 1))};
  Tensor columns = transposed(pairs.rows).to(a.dtype());
  return {pairs.values, adjoint(cat({rowRange(columns, 0, 1),
                                     q.applyTo(rowRange(columns, 1, n))},
                                    -2))};
}

} // namespace thunderc::importer
