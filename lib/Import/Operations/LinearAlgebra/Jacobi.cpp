//===- Jacobi.cpp - Making rows orthogonal by plane rotations -------------===//
//
// Rotating pairs of a matrix's rows until all are orthogonal leaves the
// singular values times the right singular vectors. It takes more arithmetic
// than LAPACK's methods, but each step is the same for every matrix of a batch,
// and works on all the rows at once.
//
//===----------------------------------------------------------------------===//

#include "Operations/LinearAlgebra/Matrices.h"
#include "Values/Precision.h"

namespace thunderc::importer {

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

Tensor orthogonalised(const Tensor &rows, DType dtype) {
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

Eigenpairs Eigenpairs::byRotations(const Tensor &a, DType dtype) {
  // The singular vectors of a positive-definite matrix are its eigenvectors.
  Tensor shift = 1 + 1.25 * sqrt(sum(squaredSize(a), {-2, -1}, true));
  Tensor rows = orthogonalised(
      where(rowNumbers(a) == columnNumbers(a), a + shift, a), dtype);
  rows = rows / sqrt(squaredLengths(rows));
  return {sum(realPart(matrixProduct(rows, a) * conj(rows)), -1, true), rows};
}

} // namespace thunderc::importer
