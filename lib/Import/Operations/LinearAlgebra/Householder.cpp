//===- Householder.cpp - The QR factorisation -----------------------------===//

#include "Operations/LinearAlgebra/Matrices.h"

namespace thunderc::importer {

/// The Euclidean length of a column, whatever its magnitude.
static Tensor lengthOf(const Tensor &column) {
  Tensor x = inDouble(column);
  Tensor scale = x.dtype() == column.dtype() ? scaleOf(x, -2) : 1.0;
  return (sqrt(sum(squaredSize(x * (1 / scale)), -2, true)) * scale)
      .to(realType(column.dtype()));
}

/// The signs are LAPACK's, and so is leaving alone a column that is done.
static Reflectors reflectColumns(const Tensor &a) {
  Expr steps = diagonalLength(a);
  Tensor row = rowNumbers(a), column = columnNumbers(a);
  Tensor noTau = full(withLast(a.shape(), {1, steps}), 0, a.dtype());
  Tensors last =
      repeat(steps, {a, noTau}, [&](const Tensor &j, ArrayRef<Tensor> state) {
        const Tensor &x = state[0];
        Tensor own = columnAt(x, j), head = rowsAt(own, j);
        Tensor rest =
            where(row == j, own - realPart(own), where(row > j, own, 0));
        Tensor isDone = peakOf(abs(rest), -2) == 0;
        Tensor length = lengthOf(where(row >= j, own, 0));
        Tensor image = where(isDone, head, -copysign(length, realPart(head)));
        Tensor tau = where(isDone, 0, (image - head) / image);
        Tensor v = where(row > j, own / where(isDone, 1, head - image),
                         (row == j).to(a.dtype()));
        Tensor reflected = x - v * (conj(tau) * matrixProduct(adjoint(v), x));
        return Tensors{
            where((row < j) | (column < j), x,
                  where(column > j, reflected, where(row == j, image, v))),
            where(columnNumbers(noTau) == j, tau, state[1])};
      });
  return {last[0], last[1]};
}

/// All the reflections at once are `1 - V T V^H`, where the inverse of T has
/// `1 / tau` on its diagonal and `V^H V` above it. Each equation of that system
/// is multiplied by its tau, which may be 0.
static Tensor reflect(const Reflectors &by, const Tensor &c, bool inverse,
                      Blocking blocking) {
  Tensor v = unitLowerTriangle(columnRange(by.packed, 0, widthOf(by.tau)));
  Tensor tau = inverse ? adjoint(by.tau) : transposed(by.tau);
  return c - matrixProduct(
                 v, solveTriangular(tau * matrixProduct(adjoint(v), v),
                                    tau * matrixProduct(adjoint(v), c),
                                    inverse ? Triangle::Lower : Triangle::Upper,
                                    Diagonal::Ones, blocking));
}

static Reflectors reflectBlocks(const Tensor &a, Blocking blocking) {
  int64_t half = blocking.cut(diagonalLength(a));
  if (half == 0)
    return reflectColumns(a);
  Reflectors first = reflectBlocks(columnRange(a, 0, half), blocking);
  Tensor right =
      reflect(first, columnRange(a, half, widthOf(a)), true, blocking);
  Reflectors second =
      reflectBlocks(rowRange(right, half, heightOf(a)), blocking);
  return {
      cat({first.packed, cat({rowRange(right, 0, half), second.packed}, -2)},
          -1),
      cat({first.tau, second.tau}, -1)};
}

Reflectors Reflectors::of(const Tensor &a) {
  requireMatrices(a);
  return reflectBlocks(a, Blocking(diagonalLength(a)));
}

Tensor Reflectors::applyTo(const Tensor &c, bool inverse) const {
  return reflect(*this, c, inverse, Blocking(widthOf(tau)));
}

Tensor Reflectors::q(const Expr &width) const {
  return applyTo(identityLike(packed, heightOf(packed), width));
}

Tensor Reflectors::r(const Expr &height) const {
  return upperTriangle(rowRange(packed, 0, height));
}

static Reflectors fromEager(const Tensor &packed, const Tensor &tau) {
  requireMatrices(packed);
  requireSameDType(packed, {tau});
  require(tau.rank() == packed.rank() - 1 &&
              demandEqual(tau.shape().drop_back(), batchOf(packed)) &&
              demandAtMost(tau.size(-1), diagonalLength(packed)),
          "tau of shape {0} does not go with reflectors of shape {1}",
          tau.shape(), packed.shape());
  return {packed, tau.unsqueeze(-2)};
}

static Tensors factorise(Tensor a, StringRef mode) {
  require(mode == "reduced" || mode == "complete" || mode == "r",
          "expected the mode 'reduced', 'complete' or 'r', but got '{0}'",
          mode);
  Reflectors factors = Reflectors::of(a);
  Expr inner = mode == "complete" ? heightOf(a) : diagonalLength(a);
  return {mode == "r" ? omitted(a.dtype()) : columnMajor(factors.q(inner)),
          columnMajor(factors.r(inner))};
}

static Tensor multiply(Tensor packed, Tensor tau, Tensor c, bool left,
                       bool inverse) {
  Reflectors factors = fromEager(packed, tau);
  requireSameDType(packed, {c});
  require(c.rank() == packed.rank() &&
              demandEqual(batchOf(c), batchOf(packed)) &&
              demandEqual(left ? heightOf(c) : widthOf(c), heightOf(packed)),
          "reflectors of shape {0} cannot multiply matrices of shape {1}",
          packed.shape(), c.shape());
  return columnMajor(left ? factors.applyTo(c, inverse)
                          : adjoint(factors.applyTo(adjoint(c), !inverse)));
}

void addHouseholder(Table &table) {
  table.laidOut("aten.linalg_qr(Tensor A, str mode='reduced')", factorise);
  table.laidOut("aten.geqrf(Tensor self)", [](Tensor a) {
    Reflectors factors = Reflectors::of(a);
    return Tensors{columnMajor(factors.packed),
                   contiguousCopy(factors.tau.squeeze(-2))};
  });
  table.laidOut(
      "aten.linalg_householder_product|aten.orgqr(Tensor input, Tensor tau)",
      [](Tensor packed, Tensor tau) {
        Reflectors factors = fromEager(packed, tau);
        require(demandAtMost(widthOf(packed), heightOf(packed)),
                "expected at least as many rows as columns, but got shape {0}",
                packed.shape());
        return columnMajor(factors.q(widthOf(packed)));
      });
  table.laidOut("aten.ormqr(Tensor self, Tensor input2, Tensor input3, bool "
                "left=True, bool transpose=False)",
                multiply);
}

} // namespace thunderc::importer
