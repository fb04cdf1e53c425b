//===- Bessel.cpp - Bessel functions of orders 0 and 1, and Airy's --------===//

#include "Operations/Elementwise/Special.h"

#include <cmath>
#include <numbers>

namespace thunderc::importer {
using std::numbers::egamma;
using std::numbers::pi;

/// The power series of I (sign 1) or J (sign -1), for |x| <= 20.
static Tensor besselSeries(const Tensor &x, int order, int sign) {
  Tensor total =
      series(x * x, 40, [&](double k) { return sign / (4 * k * (k + order)); });
  return order == 0 ? total : total * x * 0.5;
}

/// The ratio of consecutive coefficients in Hankel's expansions.
static double hankelRatio(double order, double k) {
  return (4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k);
}

static Tensor besselI(const Tensor &x, int order, bool scaled) {
  Tensor size = abs(x), near = besselSeries(size, order, 1);
  Tensor far = series(reciprocal(size), 20,
                      [&](double k) { return -hankelRatio(order, k); }) *
               (rsqrt(size) / std::sqrt(2 * pi));
  Tensor result = scaled ? where(size <= 20, near * exp(-size), far)
                         : where(size <= 20, near, far * exp(size));
  return order == 0 ? result : where(x < 0, -result, result);
}

/// From this argument on, Hankel's expansion is better than a power series.
constexpr int oscillatingFrom = 13;

/// That expansion. `lag` is in quarters of pi: 2 order + 1 for J, 2 more for Y.
static Tensor oscillation(const Tensor &x, double order, int lag) {
  Tensor phase = x - lag * pi / 4;
  auto alternate = [&](int first) {
    return series(reciprocal(x * x), 12, [&](double k) {
      return -hankelRatio(order, 2 * k + first) *
             hankelRatio(order, 2 * k + first - 1);
    });
  };
  return (alternate(0) * cos(phase) -
          alternate(1) * hankelRatio(order, 1) / x * sin(phase)) *
         rsqrt(x * (pi / 2));
}

static Tensor besselJ(const Tensor &x, int order) {
  Tensor far = oscillation(abs(x), order, 2 * order + 1);
  return where(abs(x) <= oscillatingFrom, besselSeries(x, order, -1),
               order == 0 ? far : far * sign(x));
}

/// What K (sign 1) and Y (sign -1) have near zero, apart from the pole: the
/// power series, with term k times log(x / 2) - (psi(k + 1) + psi(k + order +
/// 1)) / 2.
static Tensor logarithmicSeries(const Tensor &x, int order, int sign) {
  auto psi = [&](double k) {
    double total = -egamma + order / (2 * (k + 1));
    for (int n = 1; n <= k; ++n)
      total += 1.0 / n;
    return total;
  };
  Tensor weighted = psi(0) * series(x * x, 40, [&](double k) {
                      return sign / (4 * k * (k + order)) * psi(k) / psi(k - 1);
                    });
  return log(x * 0.5) * besselSeries(x, order, sign) -
         (order == 0 ? weighted : weighted * x * 0.5);
}

static Tensor besselY(const Tensor &x, int order) {
  Tensor near = (logarithmicSeries(x, order, -1) - order / x) * (2 / pi);
  return where(
      x == 0, -infinity,
      where(x <= oscillatingFrom, near, oscillation(x, order, 2 * order + 3)));
}

/// sqrt(x) exp(x) K(x), which is the integral of exp(x - x cosh t) cosh(order
/// t). With u = sqrt(2 x) sinh(t / 2) that is a Gaussian, which suits the
/// trapezoidal rule.
static long double integrateDecay(long double x, long double order) {
  constexpr long double step = 0.125;
  long double total = 0;
  for (int node = 0; node < 56; ++node) {
    long double u = (node + 0.5L) * step,
                half = std::asinh(u / std::sqrt(2 * x));
    total += std::exp(-u * u) * std::cosh(2 * order * half) / std::cosh(half);
  }
  return total * step * std::sqrt(2.0L);
}

/// exp(x) K(x) for x >= 2, from Chebyshev's interpolant of that integral in
/// 4 / x - 1. Clenshaw's recurrence evaluates it.
static Tensor decay(const Tensor &x, double order) {
  constexpr int terms = 26;
  std::array<long double, terms> angles, values;
  for (int k = 0; k < terms; ++k) {
    angles[k] = std::numbers::pi_v<long double> * (k + 0.5L) / terms;
    values[k] = integrateDecay(4 / (std::cos(angles[k]) + 1), order);
  }
  auto coefficient = [&](int degree) {
    long double total = 0;
    for (auto [angle, value] : llvm::zip_equal(angles, values))
      total += value * std::cos(degree * angle);
    return static_cast<double>(total * 2 / terms);
  };
  Tensor twice = 8 / x - 2, sum = coefficient(terms - 1), last = 0.0;
  for (int degree = terms - 2; degree > 0; --degree)
    last = std::exchange(sum, twice * sum + (coefficient(degree) - last));
  return (twice * 0.5 * sum + (coefficient(0) / 2 - last)) * rsqrt(x);
}

static Tensor besselK(const Tensor &x, int order, bool scaled) {
  Tensor regular = logarithmicSeries(x, order, 1), far = decay(x, order);
  Tensor near =
      where(x == 0, infinity, order == 0 ? -regular : regular + 1 / x);
  return scaled ? where(x <= 2, near * exp(x), far)
                : where(x <= 2, near, far * exp(-x));
}

/// Away from zero, this is a Bessel function of order 1/3.
static Tensor airy(Tensor x) {
  auto solution = [&](int first) {
    return series(x * x * x, 32, [&](double k) {
      return 1 / ((3 * k + first) * (3 * k + first - 1));
    });
  };
  Tensor near = solution(0) / (std::cbrt(9.0) * std::tgamma(2.0 / 3)) -
                solution(1) * x / (std::cbrt(3.0) * std::tgamma(1.0 / 3));
  Tensor size = abs(x), z = size * sqrt(size) * (2.0 / 3);
  Tensor far = where(x > 0, decay(z, 1.0 / 3) * exp(-z) / pi,
                     oscillation(z, 1.0 / 3, 1));
  return where(z <= where(x > 0, 2, oscillatingFrom), near,
               far * sqrt(size / 3));
}

void addBessel(Table &table) {
  auto add = std::bind_front(addFunction, std::ref(table));
  Tensor (*i0)(Tensor) = [](Tensor x) {
    return besselI(x, 0, /*scaled=*/false);
  };
  Tensor (*i1)(Tensor) = [](Tensor x) {
    return besselI(x, 1, /*scaled=*/false);
  };
#define SELF "(Tensor self)"
  add("aten.i0|aten.special_i0|prims.bessel_i0" SELF, AnyFloat, i0);
  add("aten.special_i1|prims.bessel_i1" SELF, AnyFloat, i1);
  add("aten.special_modified_bessel_i0" SELF, NoHalves, i0);
  add("aten.special_modified_bessel_i1" SELF, NoHalves, i1);
  add("aten.special_i0e|prims.bessel_i0e" SELF, AnyFloat,
      [](Tensor x) { return besselI(x, 0, /*scaled=*/true); });
  add("aten.special_i1e|prims.bessel_i1e" SELF, AnyFloat,
      [](Tensor x) { return besselI(x, 1, /*scaled=*/true); });
  add("aten.special_bessel_j0|prims.bessel_j0" SELF, NoHalves,
      [](Tensor x) { return besselJ(x, 0); });
  add("aten.special_bessel_j1|prims.bessel_j1" SELF, NoHalves,
      [](Tensor x) { return besselJ(x, 1); });
  add("aten.special_spherical_bessel_j0|prims.spherical_bessel_j0" SELF,
      NoHalves, [](Tensor x) {
        return where(x == 0, 1, where(abs(x) == infinity, 0, sin(x) / x));
      });
  add("aten.special_bessel_y0" SELF, NoHalves,
      [](Tensor x) { return besselY(x, 0); });
  add("aten.special_bessel_y1" SELF, NoHalves,
      [](Tensor x) { return besselY(x, 1); });
  add("aten.special_modified_bessel_k0" SELF, NoHalves,
      [](Tensor x) { return besselK(x, 0, /*scaled=*/false); });
  add("aten.special_modified_bessel_k1" SELF, NoHalves,
      [](Tensor x) { return besselK(x, 1, /*scaled=*/false); });
#undef SELF
  add("aten.special_scaled_modified_bessel_k0(Tensor x)", NoHalves,
      [](Tensor x) { return besselK(x, 0, /*scaled=*/true); });
  add("aten.special_scaled_modified_bessel_k1(Tensor x)", NoHalves,
      [](Tensor x) { return besselK(x, 1, /*scaled=*/true); });
  add("aten.special_airy_ai(Tensor x)", NoHalves, airy);
}

} // namespace thunderc::importer
