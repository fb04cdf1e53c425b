//===- MatrixPowers.cpp - Powers and exponentials of matrices -------------===//

#include "Operations/LinearAlgebra/Matrices.h"

#include <cmath>
#include <numbers>

namespace thunderc::importer {

static Tensor matrixPower(Tensor a, int64_t exponent) {
  // Integers and 16-bit floats will do, if there is nothing to invert.
  requireSquare(inDouble(a));
  if (exponent == 0)
    return contiguousCopy(identityLike(a, heightOf(a), heightOf(a)));
  if (exponent == 1)
    return contiguousCopy(a);
  if (exponent < 0)
    a = call("aten.linalg_inv", {a}).as<Tensor>();
  auto multiply = [](const Tensor &x, const Tensor &y) {
    return call("aten.matmul", {x, y}).as<Tensor>();
  };
  MaybeTensor result;
  for (; exponent != 0; exponent /= 2, a = multiply(a, a))
    if (exponent % 2 != 0)
      result = result ? multiply(*result, a) : a;
  return result.value_or(a);
}

/// Halves the matrix until Taylor's series converges fast, and squares the sum
/// as often.
static Tensor exponential(Tensor a) {
  // For a norm of 1/2, the first term that is left out is below 2^-60.
  constexpr int64_t terms = 16, group = 4;
  requireKind(a.dtype(), Inexact);
  Tensor x = inDouble(a);
  requireSquare(x);
  if (heightOf(a) == 1)
    return exp(x).to(a.dtype());
  Tensor norm = peakOf(sum(abs(x), -2, true), -1);
  Tensor halvings =
      where(isfinite(norm),
            maximum(ceil(log(norm) * std::numbers::log2e) + 1, 0), notANumber);
  x = x * exp2(-halvings);
  Tensor one = identityLike(x, heightOf(x), heightOf(x));
  // Paterson and Stockmeyer's way: a polynomial in x^4, whose coefficients are
  // cubics in x.
  Tensors powers{one, x};
  while (std::ssize(powers) <= group)
    powers.push_back(matrixProduct(powers.back(), x));
  auto cubic = [&](int64_t first) {
    Tensor total = 0;
    for (int64_t k = group; k-- > 0;)
      total = total + powers[k] * (1 / std::tgamma(first + k + 1));
    return total;
  };
  Tensor series = cubic(terms - group);
  for (int64_t first = terms - 2 * group; first >= 0; first -= group)
    series = matrixProduct(powers.back(), series) + cubic(first);
  Tensors last = repeatWhile(
      [](ArrayRef<Tensor> state) {
        return call("aten.any", {state[1] > 0}).as<Tensor>();
      },
      {series, halvings},
      [](ArrayRef<Tensor> state) {
        return Tensors{
            where(state[1] > 0, matrixProduct(state[0], state[0]), state[0]),
            state[1] - 1};
      });
  return last[0].to(a.dtype());
}

/// The exponential of `[[A, G], [0, A]]` has, in place of G, the derivative in
/// that direction.
static Tensor exponentialBackward(Tensor a, Tensor gradient) {
  requireSquare(inDouble(a));
  requireShape("grad", gradient, a.shape());
  Expr n = heightOf(a);
  Tensor blocks = cat(
      {cat({adjoint(a), gradient}, -1), cat({fullLike(a, 0), adjoint(a)}, -1)},
      -2);
  return columnRange(rowRange(contiguousCopy(exponential(blocks)), 0, n), n,
                     2 * n);
}

void addMatrixPowers(Table &table) {
  table.laidOut(
      "aten.linalg_matrix_power|aten.matrix_power(Tensor self, int n)",
      matrixPower);
  table.add("aten.linalg_matrix_exp|aten.matrix_exp(Tensor self)", exponential);
  table.laidOut("aten.matrix_exp_backward(Tensor self, Tensor grad)",
                exponentialBackward);
}

} // namespace thunderc::importer
