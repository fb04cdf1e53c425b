//===- Householder.cpp - The QR factorisation -----------------------------===//

#include "Operations/LinearAlgebra/Matrices.h"

namespace thunderc::importer {

/// The signs are LAPACK's, and so is leaving alone a column that is done.
Reflection Reflection::clearing(const Tensor &column, const Tensor &j) {
  Tensor row = rowNumbers(column), original = rowsAt(column, j);
  Tensor isDone = peakOf(abs(where(row > j, column, 0)), -2) == 0;
  if (column.is(Complexes))
    isDone = isDone & (imag(original) == 0);
  // In a matrix of low rank, each step leaves only the rounding errors of the
  // last, which soon are denormal. Unless they are widened or scaled, too few
  // digits are left for the reflection to be orthogonal.
  DType dtype = column.dtype();
  Tensor x = inDouble(where(row >= j, column, 0));
  Tensor scale = x.dtype() == dtype ? scaleOf(x, -2) : 1.0;
  x = x * (1 / scale);
  Tensor head = inDouble(original) * (1 / scale);
  Tensor image = -copysign(sqrt(sum(squaredSize(x), -2, true)), realPart(head));
  Tensor v = x * where(isDone, 0, 1 / (head - image));
  return {where(row > j, v.to(dtype), (row == j).to(dtype)),
          where(isDone, 0, (image - head) / image).to(dtype),
          where(isDone, original, (image * scale).to(dtype))};
}

/// The loop keeps the transpose, in which a column is contiguous.
static Reflectors reflectColumns(const Tensor &a) {
  Expr steps = diagonalLength(a);
  Tensor row = transposed(rowNumbers(a)), column = transposed(columnNumbers(a));
  Tensor noTau = full(withLast(a.shape(), {steps, 1}), 0, a.dtype());
  Tensors last =
      repeat(steps, {transposed(a), noTau},
             [&](const Tensor &j, ArrayRef<Tensor> state) {
               const Tensor &x = state[0];
               auto [v, tau, image] =
                   Reflection::clearing(transposed(rowsAt(x, j)), j);
               Tensor reflected =
                   x - transposed(v) * (conj(tau) * matrixProduct(x, conj(v)));
               Tensor next = where(row < j, x, where(column > j, reflected, x));
               Tensor own = where(row < j, rowsAt(x, j),
                                  where(row == j, image, transposed(v)));
               return Tensors{where(column == j, own, next),
                              withRowAt(state[1], j, tau)};
             });
  return {transposed(last[0]), transposed(last[1])};
}

/// The product of the reflections is `1 - V T V^H` (the compact WY form). T is
/// the inverse of a triangle with `1 / tau` on its diagonal and `V^H V` above
/// it. As a tau may be 0, each row of that system is first multiplied by it.
static Tensor reflectAtOnce(const Reflectors &by, const Tensor &c,
                            bool inverse) {
  Expr count = widthOf(by.tau);
  Tensor v = unitLowerTriangle(columnRange(by.packed, 0, count));
  Tensor tau = transposed(by.tau);
  Tensor t = solveTriangular(tau * matrixProduct(adjoint(v), v),
                             tau * identityLike(v, count, count),
                             Triangle::Upper, Diagonal::Ones, Blocking::none());
  return c - matrixProduct(v, matrixProduct(inverse ? adjoint(t) : t,
                                            matrixProduct(adjoint(v), c)));
}

/// The first `count` reflections, and the others, which skip as many rows.
static std::pair<Reflectors, Reflectors> split(const Reflectors &all,
                                               int64_t count) {
  Expr width = widthOf(all.tau);
  return {{columnRange(all.packed, 0, count), columnRange(all.tau, 0, count)},
          {rowRange(columnRange(all.packed, count, width), count,
                    heightOf(all.packed)),
           columnRange(all.tau, count, width)}};
}

/// `Q c` or `Q^H c`, by one block of reflections after another.
static Tensor reflect(const Reflectors &by, Tensor c, bool inverse,
                      Blocking blocking) {
  int64_t count = blocking.peel(widthOf(by.tau));
  if (count == 0)
    return reflectAtOnce(by, c, inverse);
  auto [first, rest] = split(by, count);
  if (inverse)
    c = reflectAtOnce(first, c, true);
  c = cat({rowRange(batchedWith(c, by.packed), 0, count),
           reflect(rest, rowRange(c, count, heightOf(c)), inverse, blocking)},
          -2);
  return inverse ? c : reflectAtOnce(first, c, false);
}

/// Like reflecting the identity, but skips the columns that stay as they are.
static Tensor multiplyOut(const Reflectors &by, const Expr &width,
                          Blocking blocking) {
  Expr height = heightOf(by.packed);
  Tensor identity = identityLike(by.packed, height, width);
  int64_t count = blocking.peel(widthOf(by.tau));
  if (count == 0)
    return reflectAtOnce(by, identity, false);
  auto [first, rest] = split(by, count);
  Tensor bottom = cat({rowRange(columnRange(identity, 0, count), count, height),
                       multiplyOut(rest, width - count, blocking)},
                      -1);
  return reflectAtOnce(first, cat({rowRange(identity, 0, count), bottom}, -2),
                       false);
}

static Reflectors reflectBlocks(const Tensor &a, Blocking blocking) {
  int64_t count = blocking.peel(diagonalLength(a));
  if (count == 0)
    return reflectColumns(a);
  Reflectors first = reflectColumns(columnRange(a, 0, count));
  Tensor right = reflectAtOnce(first, columnRange(a, count, widthOf(a)), true);
  Reflectors second =
      reflectBlocks(rowRange(right, count, heightOf(a)), blocking);
  return {
      cat({first.packed, cat({rowRange(right, 0, count), second.packed}, -2)},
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
  return multiplyOut(*this, width, Blocking(widthOf(tau)));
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
