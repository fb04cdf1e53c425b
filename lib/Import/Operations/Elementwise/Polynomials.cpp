//===- Polynomials.cpp - Orthogonal polynomials, by their recurrences -----===//

#include "Operations/Along.h"
#include "Values/Loops.h"

namespace thunderc::importer {

/// The polynomial of degree k + 1, from x, k, and those of degrees k - 1 and k.
using Recurrence = Tensor (*)(Tensor x, Tensor k, Tensor before, Tensor last);

/// Starts from 1 and `linear`. All elements step together, each up to its own
/// degree. It works in x's dtype, so as to overflow where eager does.
static Tensor climb(const Tensor &x, const Tensor &degree, const Tensor &linear,
                    Recurrence next) {
  Exprs shape = broadcastShape({x, degree});
  auto isClimbing = [&](ArrayRef<Tensor> state) {
    return (state[0] < degree) & ~isnan(state[2]);
  };
  Tensor result = linear;
  if (product(shape) != 0)
    result = repeatWhile(
        [&](ArrayRef<Tensor> state) {
          return reduce(Combiner::Sum, isClimbing(state),
                        dimRange(0, std::ssize(shape)));
        },
        {full({}, 1, DType::I64), full(shape, 1, x.dtype()),
         linear.expand(shape)},
        [&](ArrayRef<Tensor> state) -> Tensors {
          Tensor following =
              next(x, state[0].to(x.dtype()), state[1], state[2]);
          return {state[0] + 1, state[2],
                  where(isClimbing(state), following, state[2])};
        })[2];
  return where(degree > 0, result, (degree == 0).to(x.dtype()));
}

/// The four kinds differ only in their polynomial of degree 1. Within [-1, 1]
/// they have a closed form, so that any degree is quick.
static Tensor chebyshev(const Tensor &x, const Tensor &degree,
                        const Tensor &linear) {
  Tensor isClosed = (abs(x) <= 1) & (degree > 8);
  Tensor wide = x.to(DType::F64), angle = apply(Function::Acos, wide);
  Tensor excess = linear.to(DType::F64) - wide, n = degree.to(DType::F64);
  Tensor atEnds = where((degree & 1) == 1, wide, 1) * (1 + n * wide * excess);
  Tensor closed = where(abs(x) == 1, atEnds,
                        cos(n * angle) + excess * sin(n * angle) / sin(angle));
  return where(isClosed, closed.to(x.dtype()),
               climb(x, where(isClosed, 0, degree), linear,
                     [](Tensor x, Tensor, Tensor before, Tensor last) {
                       return 2 * x * last - before;
                     }));
}

template <typename F>
static void addPolynomial(Table &table, const llvm::Twine &name, F polynomial) {
  table.laidOut(
      table.keep("aten.special_" + name +
                 ".{default,x_scalar,n_scalar}(Tensor x, Tensor n)"),
      [=](Tensor x, Tensor n) {
        DType dtype = floatType(commonType({x, n}));
        require(!isHalf(dtype), "not implemented for dtype {0}", dtype);
        return pointwise(
            {x, n}, Floats, Promotion::ToFloat, [&](ArrayRef<Tensor> in) {
              // A degree that no integer holds counts as negative, which gives
              // 0.
              return polynomial(
                  in[0], where(abs(in[1]) < 0x1p63, in[1], -1).to(DType::I64));
            });
      });
}

void addPolynomials(Table &table) {
  auto addChebyshev = [&](StringRef kind, int slope, int offset) {
    auto polynomial = [=](Tensor x, Tensor n) {
      return chebyshev(x, n, slope * x + offset);
    };
    addPolynomial(table, "chebyshev_polynomial_" + kind, polynomial);
    addPolynomial(table, "shifted_chebyshev_polynomial_" + kind,
                  [=](Tensor x, Tensor n) { return polynomial(2 * x - 1, n); });
  };
  addChebyshev("t", 1, 0);
  addChebyshev("u", 2, 0);
  addChebyshev("v", 2, -1);
  addChebyshev("w", 2, 1);

  auto add = [&](StringRef name, int slope, int offset, Recurrence next) {
    addPolynomial(table, name, [=](Tensor x, Tensor n) {
      return climb(x, n, slope * x + offset, next);
    });
  };
  add("hermite_polynomial_h", 2, 0,
      [](Tensor x, Tensor k, Tensor before, Tensor last) {
        return 2 * x * last - 2 * k * before;
      });
  add("hermite_polynomial_he", 1, 0,
      [](Tensor x, Tensor k, Tensor before, Tensor last) {
        return x * last - k * before;
      });
  add("laguerre_polynomial_l", -1, 1,
      [](Tensor x, Tensor k, Tensor before, Tensor last) {
        return ((2 * k + (1 - x)) * last - k * before) / (k + 1);
      });
  add("legendre_polynomial_p", 1, 0,
      [](Tensor x, Tensor k, Tensor before, Tensor last) {
        return ((2 * k + 1) * x * last - k * before) / (k + 1);
      });
}

} // namespace thunderc::importer
