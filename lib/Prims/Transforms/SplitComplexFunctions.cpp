//===- SplitComplexFunctions.cpp - Functions of complex numbers -----------===//
//
// Arithmetic uses eager's formulas. The other functions are computed in f64.
// Eager calls C's, so they follow its Annex G on branch cuts, infinities and
// NaN, and glibc where that leaves a sign open.
//
//===----------------------------------------------------------------------===//

#include "Transforms/SplitComplex.h"

#include <numbers>

using std::numbers::ln2;
using std::numbers::pi;

namespace thunderc::prims::split {
namespace {

/// The squares of numbers between these neither overflow nor underflow.
constexpr double huge = 0x1p500, tiny = 0x1p-500;

Real abs(Real x) { return x.apply(Function::Abs); }
Real sin(Real x) { return x.apply(Function::Sin); }
Real cos(Real x) { return x.apply(Function::Cos); }
Real atan2(Real y, Real x) { return y.apply(Function::Atan2, x); }
Real copySign(Real x, Real sign) { return x.apply(Function::Copysign, sign); }
Real isFinite(Real x) { return x.apply(Function::IsFinite); }

Real where(Real condition, Real ifTrue, auto ifFalse) {
  return condition.apply(Function::Where, ifTrue, ifTrue.like(ifFalse));
}
Complex where(Real condition, Complex ifTrue, Complex ifFalse) {
  return {where(condition, ifTrue.re, ifFalse.re),
          where(condition, ifTrue.im, ifFalse.im)};
}

Real isNaN(Real x) { return x.apply(Function::Ne, x); }
Real isInfinite(Real x) { return abs(x).is(INFINITY); }
/// A zero with the sign of `x`. That of a NaN is by chance, and does not count.
Real zeroLike(Real x) {
  return where(isNaN(x), x.like(0), copySign(x.like(0), x));
}

Real abs(Complex z) { return z.re.apply(Function::Hypot, z.im); }
Real isHuge(Complex z) { return (abs(z.re) > huge) | (abs(z.im) > huge); }
Real isTiny(Complex z) { return (abs(z.re) < tiny) & (abs(z.im) < tiny); }

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Complex operator*(Complex z, auto factor) {
  return {z.re * factor, z.im * factor};
}
Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/// C's product, in which an infinite operand does not come to NaN in both
/// parts.
Complex infiniteProduct(Complex a, Complex b) {
  auto isFar = [](Complex z) { return isInfinite(z.re) | isInfinite(z.im); };
  auto direction = [&](Complex z) {
    auto part = [&](Real x) {
      return where(isFar(z), copySign(isInfinite(x).to(dtypeOf(x)), x),
                   where(isNaN(x), x.like(0), x));
    };
    return Complex{part(z.re), part(z.im)};
  };
  Complex plain = a * b;
  return where(isNaN(plain.re) & isNaN(plain.im) & (isFar(a) | isFar(b)),
               direction(a) * direction(b) * INFINITY, plain);
}

/// Smith's method: dividing through by the larger part avoids overflow.
Complex operator/(Complex a, Complex b) {
  Real realIsLarger = abs(b.re).apply(Function::Ge, abs(b.im));
  Real larger = where(realIsLarger, b.re, b.im);
  Real smaller = where(realIsLarger, b.im, b.re);
  Real ratio = smaller / larger;
  Complex quotient =
      where(realIsLarger, {a.re + a.im * ratio, a.im - a.re * ratio},
            {a.re * ratio + a.im, a.im * ratio - a.re}) *
      (ratio.like(1) / (larger + smaller * ratio));
  return where(b.re.is(0) & b.im.is(0), {a.re / 0, a.im / 0}, quotient);
}

Complex one(Complex z) { return {z.re.like(1), z.re.like(0)}; }
Complex reciprocal(Complex z) { return one(z) / z; }

Complex sign(Complex z) {
  Real length = abs(z);
  Real zero = length.like(0);
  return where(length.is(0), {zero, zero}, {z.re / length, z.im / length});
}

//===----------------------------------------------------------------------===//
// Exponentials
//===----------------------------------------------------------------------===//

/// A product in which zero wins over infinity and NaN.
Real times(Real a, Real b) {
  return where(a.is(0) | b.is(0), zeroLike(a) * zeroLike(b), a * b);
}

/// function(x) * factor, for a function that grows as e^|x|. The product can be
/// finite where the function is not.
Real grown(Function function, Real x, Real factor) {
  constexpr double step = 680;
  Real isLarge = (function == Function::Exp ? x : abs(x)) > 709;
  Real reduced = where(isLarge, x - copySign(x.like(step), x), x);
  return times(reduced.apply(function), factor) *
         where(isLarge, x.like(std::exp(step)), 1);
}

/// Whether the angle is not finite, but an infinite real part makes up for it.
Real outweighsAngle(Complex z) {
  return isFinite(z.im).apply(Function::Not) & isInfinite(z.re);
}

Complex exp(Complex z) {
  Real cosine = where(outweighsAngle(z), z.re.like(1), cos(z.im));
  Real sine = where(outweighsAngle(z) & (z.re < 0),
                    copySign(z.im.like(0), z.im), sin(z.im));
  return {grown(Function::Exp, z.re, cosine), grown(Function::Exp, z.re, sine)};
}

Complex expm1(Complex z) {
  Real half = sin(z.im * 0.5);
  return {z.re.apply(Function::Expm1) * cos(z.im) - half * half * 2,
          z.re.apply(Function::Exp) * sin(z.im)};
}

Complex sinh(Complex z) {
  return {where(outweighsAngle(z), abs(z.re),
                grown(Function::Sinh, z.re, cos(z.im))),
          grown(Function::Cosh, z.re, sin(z.im))};
}

Complex cosh(Complex z) {
  Real re = where(isFinite(z.im), z.re, abs(z.re));
  return {where(outweighsAngle(z), re, grown(Function::Cosh, re, cos(z.im))),
          grown(Function::Sinh, re, sin(z.im))};
}

/// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), which never cancels.
Complex tanh(Complex z) {
  z.im = where(outweighsAngle(z), zeroLike(z.im), z.im);
  Real sinhX = z.re.apply(Function::Sinh);
  Real cosY = cos(z.im);
  Real sinCos = sin(z.im) * cosY;
  Real divisor = sinhX * sinhX + cosY * cosY;
  Complex near = {
      where(z.re.is(0), z.re, sinhX * z.re.apply(Function::Cosh) / divisor),
      where(z.im.is(0), z.im, sinCos / divisor)};
  Complex far = {copySign(z.re.like(1), z.re),
                 (abs(z.re) * -2).apply(Function::Exp) * sinCos * 4};
  return where((abs(z.re) > 22) & isFinite(z.im), far, near);
}

//===----------------------------------------------------------------------===//
// Logarithms, roots and inverse functions
//===----------------------------------------------------------------------===//

/// One of three constants, by where `z` lies in the range of f64.
Real byMagnitude(Complex z, double ifHuge, double ifTiny, double otherwise) {
  return where(isHuge(z), z.re.like(ifHuge),
               where(isTiny(z), z.re.like(ifTiny), otherwise));
}

Real logAbs(Complex z) {
  Real length = abs(z * byMagnitude(z, 0x1p-64, 0x1p64, 1));
  Real far =
      length.apply(Function::Log) + byMagnitude(z, 64 * ln2, -64 * ln2, 0);
  Real larger = abs(z.re).apply(Function::Maximum, abs(z.im));
  Real smaller = abs(z.re).apply(Function::Minimum, abs(z.im));
  Real near =
      ((larger - 1) * (larger + 1) + smaller * smaller).apply(Function::Log1p);
  return where((length > 0.7) & (length < 1.5), near * 0.5, far);
}

Complex log(Complex z) { return {logAbs(z), atan2(z.im, z.re)}; }

/// Eager's formula, in the operand's precision: the last factor makes up for
/// the rounding of 1 + z.
Complex log1p(Complex z) {
  Real rounded = z.re + 1, back = rounded - 1;
  Complex plain = log(Complex{rounded, z.im}.to(DType::F64)).to(dtypeOf(z.re));
  return where(rounded.is(1) & z.im.is(0), z,
               where(back.is(z.re) & z.im.is(z.im), plain,
                     plain * (z / Complex{back, z.im})));
}

Complex sqrt(Complex z) {
  Complex scaled = z * byMagnitude(z, 0x1p-64, 0x1p64, 1);
  Real larger = ((abs(scaled.re) + abs(scaled)) * 0.5).apply(Function::Sqrt) *
                byMagnitude(z, 0x1p32, 0x1p-32, 1);
  Real smaller = where(larger.is(0), larger, abs(z.im) / (larger * 2));
  Complex root = where(z.re < 0, {smaller, copySign(larger, z.im)},
                       {larger, copySign(smaller, z.im)});
  return where(abs(z.im).is(INFINITY), {abs(z.im), z.im}, root);
}

/// Kahan's formulas, from the roots of 1 - z and 1 + z.
Complex asinOrAcos(Function function, Complex z) {
  Complex minus = sqrt({-z.re + 1, -z.im});
  Complex plus = sqrt({z.re + 1, z.im});
  Real isFar = isHuge(z);
  Real near = (minus.re * plus.im - minus.im * plus.re).apply(Function::Asinh);
  Real im = copySign(where(isFar, logAbs(z) + ln2, near), z.im);
  if (function == Function::Acos)
    return {where(z.re.is(0), z.re.like(pi / 2),
                  where(isFar, atan2(abs(z.im), z.re),
                        atan2(minus.re, plus.re) * 2)),
            -im};
  return {where(z.re.is(0), z.re,
                atan2(z.re, where(isFar, abs(z.im), abs((minus * plus).re)))),
          im};
}

Complex asin(Complex z) { return asinOrAcos(Function::Asin, z); }
Complex acos(Complex z) { return asinOrAcos(Function::Acos, z); }

Complex acosh(Complex z) {
  Complex angle = acos(z);
  return {abs(angle.im), copySign(angle.re, zeroLike(z.im))};
}

Complex atanh(Complex z) {
  Real x = abs(z.re);
  Real y = abs(z.im);
  Real gap = -x + 1;
  Real re = where(gap.is(0) & (y < tiny), -(y.apply(Function::Log) - ln2) * 0.5,
                  (x * 4 / (gap * gap + y * y)).apply(Function::Log1p) * 0.25);
  Complex near = {re, atan2(y * 2, gap * (x + 1) - y * y) * 0.5};
  Real length = abs(z);
  Complex far = {where(length.is(INFINITY), x.like(0), x / length / length),
                 where(y.is(y), y.like(pi / 2), y)};
  Complex result = where(isHuge(z), far, near);
  return {where(x.is(0), z.re, copySign(result.re, z.re)),
          copySign(result.im, z.im)};
}

/// -i function(i z), for an odd function with real coefficients.
template <Complex (*function)(Complex)>
Complex rotated(Complex z) {
  Complex swapped = function({z.im, z.re});
  return {swapped.im, swapped.re};
}

Complex pow(Complex base, Complex exponent) {
  return exp(
      infiniteProduct(exponent.to(DType::F64), log(base.to(DType::F64))));
}

const std::pair<Function, Complex (*)(Complex)> transcendentals[] = {
    {Function::Sqrt, sqrt},
    {Function::Rsqrt, [](Complex z) { return reciprocal(sqrt(z)); }},
    {Function::Exp, exp},
    {Function::Exp2, [](Complex z) { return exp(z * ln2); }},
    {Function::Expm1, expm1},
    {Function::Log, log},
    {Function::Log2, [](Complex z) { return log(z) * std::numbers::log2e; }},
    {Function::Log10, [](Complex z) { return log(z) * std::numbers::log10e; }},
    {Function::Sin, rotated<sinh>},
    {Function::Cos, [](Complex z) { return cosh({-z.im, z.re}); }},
    {Function::Tan, rotated<tanh>},
    {Function::Asin, asin},
    {Function::Acos, acos},
    {Function::Atan, rotated<atanh>},
    {Function::Sinh, sinh},
    {Function::Cosh, cosh},
    {Function::Tanh, tanh},
    {Function::Asinh, rotated<asin>},
    {Function::Acosh, acosh},
    {Function::Atanh, atanh},
};

} // namespace

Real applyToReal(Function function, ArrayRef<Complex> operands) {
  Complex a = operands.front();
  Complex b = operands.back();
  switch (function) {
  case Function::Real:
    return a.re;
  case Function::Imag:
    return a.im;
  case Function::Abs:
    return abs(a);
  case Function::IsFinite:
    return isFinite(a.re) & isFinite(a.im);
  case Function::Eq:
    return a.re.is(b.re) & a.im.is(b.im);
  case Function::Ne:
    return a.re.apply(function, b.re) | a.im.apply(function, b.im);
  default:
    llvm_unreachable("the function gives no real number for a complex one");
  }
}

Complex applyToComplex(Function function, ArrayRef<Complex> operands) {
  Complex a = operands.front();
  Complex b = operands.back();
  DType part = dtypeOf(a.re);
  switch (function) {
  case Function::Neg:
    return {-a.re, -a.im};
  case Function::Sign:
    return sign(a);
  case Function::Reciprocal:
    return reciprocal(a);
  case Function::Add:
  case Function::Sub:
    return {a.re.apply(function, b.re), a.im.apply(function, b.im)};
  case Function::Mul:
    return a * b;
  case Function::Div:
    return a / b;
  case Function::Log1p:
    return log1p(a);
  case Function::Pow:
    return pow(a, b).to(part);
  default:
    for (auto [candidate, formula] : transcendentals)
      if (candidate == function)
        return formula(a.to(DType::F64)).to(part);
    llvm_unreachable("the function does not accept complex numbers");
  }
}

} // namespace thunderc::prims::split
