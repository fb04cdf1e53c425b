//===- Special.cpp - Special functions ------------------------------------===//
//
// They are built from series, with a fixed number of terms and no branches, and
// most are evaluated in f64 whatever the dtype.
//
//===----------------------------------------------------------------------===//

#include "Operations/Elementwise/Special.h"

#include <cmath>
#include <numbers>

namespace thunderc::importer {
using std::numbers::inv_sqrtpi;
using std::numbers::pi;
using std::numbers::sqrt2;

/// The Bernoulli numbers B2, B4, ...
constexpr double bernoulli[] = {1.0 / 6,   -1.0 / 30,    1.0 / 42,
                                -1.0 / 30, 5.0 / 66,     -691.0 / 2730,
                                7.0 / 6,   -3617.0 / 510};
/// From this argument on, series in those numbers are accurate.
constexpr int asymptoticFrom = 10;

/// The highest power comes first.
static Tensor polynomial(ArrayRef<double> coefficients, const Tensor &x) {
  Tensor total = fullLike(x, coefficients.front());
  for (double coefficient : coefficients.drop_front())
    total = apply(Function::Fma, {total, x, coefficient});
  return total;
}

Tensor series(const Tensor &x, int terms, function_ref<double(double)> ratio) {
  SmallVector<double> coefficients{1};
  for (int k = 1; k < terms; ++k)
    coefficients.push_back(coefficients.back() * ratio(k));
  std::ranges::reverse(coefficients);
  return polynomial(coefficients, x);
}

//===----------------------------------------------------------------------===//
// The derivatives of log gamma
//===----------------------------------------------------------------------===//

static Tensor digamma(Tensor x) {
  Tensor reflects = x < 0, y = where(reflects, 1 - x, x);
  Tensor far = y + asymptoticFrom, step = reciprocal(far * far), tail = 0;
  for (int k = std::size(bernoulli); k > 0; --k)
    tail = (tail + bernoulli[k - 1] / (2 * k)) * step;
  Tensor result = log(far) - 0.5 / far - tail;
  for (int k = asymptoticFrom - 1; k > 0; --k)
    result = result - reciprocal(y + k);
  result = result - reciprocal(y);
  Tensor fraction = x - trunc(x);
  return where(
      reflects,
      where(fraction == 0, notANumber, result - pi / tan(pi * fraction)),
      result);
}

/// Hurwitz's zeta function for q > 0, by Euler and Maclaurin's formula.
static Tensor positiveZeta(const Tensor &s, const Tensor &q) {
  Tensor head = pow(q, -s);
  for (int k = 1; k < asymptoticFrom; ++k)
    head = head + pow(q + k, -s);
  Tensor far = q + asymptoticFrom, scale = pow(far, -s);
  Tensor tail = far / (s - 1) + 0.5, term = s / (2 * far);
  for (int k = 1; k <= std::ssize(bernoulli); ++k) {
    tail = tail + term * bernoulli[k - 1];
    term = term * (s + (2 * k - 1)) * (s + 2 * k) /
           (far * far * ((2 * k + 1) * (2 * k + 2)));
  }
  return where(scale == 0, head, head + scale * tail);
}

static Tensor zeta(Tensor s, Tensor q) {
  // For q < 0, the terms up to zero are a difference of two more series.
  Tensor negative = q <= 0, fraction = q - floor(q);
  Tensor before = positiveZeta(s, ceil(q) - q) - positiveZeta(s, 1 - q);
  Tensor after = positiveZeta(s, where(negative, fraction, q));
  // Where every term underflows, eager has 0 times q and times 23 factors near
  // s, which is NaN if either is infinite.
  after = where(after == 0, 0 * q * pow(s, 23), after);
  Tensor isOdd = s * 0.5 != floor(s * 0.5);
  Tensor across =
      where(s == floor(s), after + where(isOdd, -before, before), notANumber);
  Tensor result =
      where(negative, where(q == floor(q), infinity, across), after);
  return where(s == 1, infinity, where(s < 1, notANumber, result));
}

static Tensor polygamma(int64_t n, Tensor x) {
  require(n >= 0, "the order must not be negative, but is {0}", n);
  Tensor wide = x.to(DType::F64), order = Tensor(n).to(DType::F64) + 1;
  if (n == 0)
    return digamma(wide).to(x.dtype());
  if (n > 1)
    return ((n % 2 ? 1 : -1) * exp(lgamma(order)) * zeta(order, wide))
        .to(x.dtype());
  // Near the poles, eager's values depend on the precision of this sine.
  Tensor reflects = x < 0.5, sine = sin(pi * x);
  Tensor value =
      positiveZeta(order, where(reflects, 1 - wide, wide)).to(x.dtype());
  return where(reflects, pi * pi / (sine * sine) - value, value);
}

/// e^v - 1 - v, without cancellation.
static Tensor expBeyondLinear(const Tensor &v) {
  return where(abs(v) < (v.dtype() == DType::F64 ? 0.01 : 0.5),
               v * v * 0.5 * series(v, 7, [](double k) { return 1 / (k + 2); }),
               expm1(v) - v);
}

/// log(x^a e^-x / gamma(a)). For a large `a` the three would cancel, so
/// Stirling's series takes their largest terms out.
static Tensor logGammaDensity(const Tensor &a, const Tensor &x) {
  Tensor step = reciprocal(a * a);
  Tensor rest = (1.0 / 12 - step * (1.0 / 360 - step / 1260)) / a;
  return where(a > 100,
               log(a / (2 * pi)) * 0.5 - rest -
                   a * expBeyondLinear(log1p((x - a) / a)),
               a * log(x) - x - lgamma(a));
}

/// The regularised incomplete gamma function, lower or `upper`.
static Tensor incompleteGamma(Tensor a, Tensor x, bool upper) {
  // With t = x exp(v), integrate away from the integrand's peak, by the
  // trapezoidal rule after a double-exponential change of variable.
  DType dtype = a.dtype();
  bool isWide = dtype == DType::F64;
  double step = isWide ? 0.0625 : 0.1875, first = isWide ? -4 : -2.75;
  Tensor nodes = positions(Expr(isWide ? 192 : 32), 0).to(dtype) * step + first;
  Tensor distance = exp(nodes - exp(-nodes));
  Tensor upwards = x >= maximum(a, 1);
  Tensor width = reciprocal(where(x < 1, a, abs(a - x) + sqrt(x)));
  Tensor v = where(upwards, width, -width).unsqueeze(-1) * distance;
  Tensor as = a.unsqueeze(-1), xs = x.unsqueeze(-1);
  Tensor integrand =
      exp(where(abs(v) < 1, (as - xs) * v - xs * expBeyondLinear(v),
                as * v - xs * expm1(v)));
  a = a.to(DType::F64);
  x = x.to(DType::F64);
  Tensor tail = sum(integrand * (distance * (1 + exp(-nodes))), -1) * step *
                (width * exp(logGammaDensity(a, x)));
  Tensor none = (x == 0) | (a == infinity), all = (a == 0) | (x == infinity);
  Tensor invalid =
      (a < 0) | (x < 0) | ((a == 0) & ~(x > 0)) | ((a == infinity) & all);
  Tensor result = where(none | all, (upper ? none : all).to(DType::F64),
                        where(upwards == upper, tail, maximum(1 - tail, 0)));
  return where(invalid, notANumber, result);
}

static Tensor multivariateLgamma(Tensor x, int64_t p) {
  require(p >= 1, "p must be at least 1, but is {0}", p);
  Tensor offsets = positions(Expr(p), 0).to(x.dtype()) * 0.5;
  auto count = static_cast<double>(p);
  return sum(lgamma(x.unsqueeze(-1) - offsets), -1) +
         count * (count - 1) * std::log(pi) / 4;
}

//===----------------------------------------------------------------------===//
// The error function's relatives
//===----------------------------------------------------------------------===//

/// In f32, as Giles does it: erfinv(y) / y is a polynomial in the logarithm of
/// 1 - y^2, or in its root. Each of these is fitted to 1e-8 over its range.
static Tensor narrowInverseErf(const Tensor &y, const Tensor &complement) {
  constexpr double centre[] = {-8.94141409e-09, 2.32648001e-08,  4.68266974e-07,
                               -3.46309307e-06, -4.97306967e-06, 0.000218345887,
                               -0.00125272523,  -0.00417738847,  0.246640278,
                               1.50140936};
  constexpr double side[] = {0.000114972575, -0.000180737921, -0.000299982435,
                             0.00132112228,  -0.00253321362,  0.00377685249,
                             -0.00529873925, 0.00704973655,   1.00371859,
                             2.95832012};
  constexpr double tail[] = {-2.01244223e-09, 1.05903092e-08,  -2.38843711e-08,
                             1.92650123e-07,  -1.29839176e-06, 4.44268639e-06,
                             1.16113054e-05,  -0.000506081881, 1.0083407,
                             7.12113667};
  Tensor w = -log(complement * (1 + abs(y))), root = sqrt(w);
  return y *
         where(w < 5, polynomial(centre, w - 2.5),
               where(root < 4.1, polynomial(side, root - 3.125),
                     where(w == infinity, w, polynomial(tail, root - 7.25))));
}

/// The x with erf(x) = y, given also 1 - |y| without cancellation.
static Tensor inverseErf(const Tensor &y, const Tensor &complement) {
  if (y.dtype() != DType::F64)
    return narrowInverseErf(y, complement);
  // Newton's method, on erf near zero and on log erfc elsewhere, where it
  // starts from Winitzki's approximation.
  constexpr double slope = 2 * inv_sqrtpi, a = 0.147;
  Tensor size = abs(y), isSmall = size < 0.5, target = log(complement);
  Tensor logarithm = target + log1p(size), t = 2 / (pi * a) + logarithm * 0.5;
  Tensor x =
      where(isSmall, size / slope, sqrt(sqrt(t * t - logarithm / a) - t));
  for (int iteration = 0; iteration < 4; ++iteration) {
    Tensor reached = log(erfc(x));
    Tensor step = where(isSmall, size - erf(x), reached - target) *
                  exp(x * x + where(isSmall, 0, reached)) / slope;
    x = where(isfinite(step), x + step, x);
  }
  return copysign(x, y);
}

static Tensor erfcinv(Tensor y) { return inverseErf(1 - y, minimum(y, 2 - y)); }

static Tensor erfcx(Tensor narrow) {
  // Eager rounds the square of a negative number, and exp magnifies that.
  Tensor x = narrow.to(DType::F64),
         square = where(x < 0, narrow * narrow, x * x);
  Tensor far = series(reciprocal(x * x), 8, [](double k) { return 0.5 - k; });
  return where(x > 25, far * inv_sqrtpi / x, exp(square) * erfc(x))
      .to(narrow.dtype());
}

static Tensor logNdtr(Tensor x) {
  Tensor t = x / sqrt2;
  return where(x < -1, log(erfcx(-t) * 0.5) - t * t, log1p(erfc(t) * -0.5));
}

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

// Eager rounds each step of these two to the dtype.

static Tensor logit(Tensor x, std::optional<double> eps) {
  if (eps && *eps >= 0)
    x = where(x < *eps, checkedCast(*eps, x.dtype()),
              minimum(x, 1 - fullLike(x, *eps)));
  return log(x / (1 - x));
}

static Tensor ndtr(Tensor x) { return (1 + erf(x * (1 / sqrt2))) * 0.5; }

Object evaluate(ArrayRef<Tensor> operands, Precisions precisions,
                function_ref<Tensor(ArrayRef<Tensor>)> function) {
  DType dtype = floatType(commonType(operands));
  require(precisions == AnyFloat || !isHalf(dtype),
          "not implemented for dtype {0}", dtype);
  return pointwise(
      operands, Floats, Promotion::ToFloat, [&](ArrayRef<Tensor> x) {
        return function(
                   llvm::map_to_vector(
                       x, [](const Tensor &one) { return one.to(DType::F64); }))
            .to(x.front().dtype());
      });
}

void addFunction(Table &table, StringRef schema, Precisions precisions,
                 Tensor (*function)(Tensor)) {
  table.laidOut(schema, [=](Tensor x) {
    return evaluate(x, precisions,
                    [&](ArrayRef<Tensor> wide) { return function(wide[0]); });
  });
}

static void addUnarySpecial(Table &table) {
  auto add = std::bind_front(addFunction, std::ref(table));
#define SELF "(Tensor self)"
  add("aten.digamma|aten.special_digamma|aten.special_psi|prims.digamma" SELF,
      AnyFloat, digamma);
  table.pointwise(
      "aten.erfinv|aten.special_erfinv|prims.erf_inv|thunder.erfinv" SELF,
      Floats, [](Tensor y) { return inverseErf(y, 1 - abs(y)); },
      Promotion::ToFloat);
  table.pointwise("thunder.erfcinv" SELF, Floats, erfcinv, Promotion::ToFloat);
  table.laidOut("aten.special_ndtri|prims.ndtri" SELF, [](Tensor p) {
    return evaluate(p, NoHalves, [&](ArrayRef<Tensor>) {
      return 0 - sqrt2 * erfcinv(2 * p.to(floatType(p.dtype())));
    });
  });
  add("aten.special_log_ndtr" SELF, NoHalves, logNdtr);
  add("aten.special_entr" SELF, AnyFloat, [](Tensor x) {
    return where(x < 0, -infinity, where(x == 0, 0, -x * log(x)));
  });
  table.laidOut("aten.special_erfcx|prims.erfcx" SELF, [](Tensor x) {
    return evaluate(x, NoHalves, [&](ArrayRef<Tensor>) {
      return erfcx(x.to(floatType(x.dtype())));
    });
  });
  table.pointwise(
      "aten.special_ndtr" SELF, Ordered,
      [](Tensor x) { return ndtr(x.to(floatType(x.dtype()))); },
      Promotion::Exact);
#undef SELF
}

void addSpecial(Table &table) {
  addUnarySpecial(table);
  table.laidOut("aten.special_zeta.{default,self_scalar,other_scalar}|prims."
                "zeta(Tensor self, Tensor other)",
                [](Tensor s, Tensor q) {
                  return evaluate({s, q}, NoHalves, [](ArrayRef<Tensor> x) {
                    return zeta(x[0], x[1]);
                  });
                });
  auto addIncomplete = [&](StringRef schema, bool upper) {
    table.pointwise(schema, Floats, [=](Tensor a, Tensor x) {
      return incompleteGamma(a, x, upper).to(a.dtype());
    });
  };
  addIncomplete("aten.igamma|aten.special_gammainc|prims.igamma(Tensor self, "
                "Tensor other)",
                /*upper=*/false);
  addIncomplete("aten.igammac|aten.special_gammaincc|prims.igammac(Tensor "
                "self, Tensor other)",
                /*upper=*/true);
  table.pointwise("aten.polygamma|aten.special_polygamma(int n, Tensor self)",
                  Floats, polygamma, Promotion::ToFloat);
  table.view("aten.polygamma_(Tensor self, int n)", [](Tensor x, int64_t n) {
    requireKind(x.dtype(), Floats);
    return write(x, polygamma(n, x.widen()));
  });
  table.add("aten.mvlgamma|aten.special_multigammaln(Tensor self, int p)",
            [](Tensor x, int64_t p) {
              requireKind(x.dtype(), Reals);
              DType dtype = floatType(x.dtype());
              return multivariateLgamma(x.to(computeType(dtype)), p).to(dtype);
            });
  table.pointwise(
      "aten.logit|aten.special_logit(Tensor self, float? eps=None)", Ordered,
      [](Tensor x, std::optional<double> eps) {
        return logit(x.to(floatType(x.dtype())), eps);
      },
      Promotion::Exact);
  table.pointwise(
      "aten.logit_backward(Tensor grad_output, Tensor self, float? eps=None)",
      Floats, [](Tensor grad, Tensor x, std::optional<double> eps) {
        bool clamps = eps && *eps >= 0;
        Tensor low = fullLike(x, clamps ? *eps : 0.0);
        return where((x < low) | (x > 1 - low), clamps ? 0 : notANumber,
                     grad / (x * (1 - x)));
      });
  table.pointwise(
      "aten.sinc|aten.special_sinc(Tensor self)", Inexact,
      [](Tensor x) { return where(x == 0, 1, sin(pi * x) / (pi * x)); },
      Promotion::ToFloat);
  table.alias("aten.special_expit", "aten.sigmoid");
}

} // namespace thunderc::importer
