//===- Approximations.cpp - The inlined f32 functions ---------------------===//
//
// Each reduces its argument to a small interval, evaluates a polynomial there,
// and undoes the reduction. NaN flows through the arithmetic by itself.
//
//===----------------------------------------------------------------------===//

#include "Element/Approximations.h"
#include "Element/Coefficients.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using arith::CmpFPredicate;
using std::numbers::ln2;
using std::numbers::log10e;
using std::numbers::log2e;
using std::numbers::pi;

namespace thunderc {
namespace {

constexpr int fractionBits = 23;
constexpr int exponentBias = 127;

Lanes callLibrary(StringRef name, Lanes x) {
  return x.wrap(x.instructions().call(x.builder(), name, Value(x)));
}

/// A constant as the sum of two positive f32. The first is short enough that
/// its product with any exponent is exact, even without FMA.
struct SplitConstant {
  constexpr explicit SplitConstant(double value)
      : high(static_cast<int>(value * 0x1p16) * 0x1p-16), low(value - high) {}
  double high, low;
};

/// x * factor, rounded to a whole number by adding one so large that no
/// fraction remains. The low bits of that sum are the number plus `bias`.
struct Nearest {
  Nearest(Lanes x, double factor, int bias = 0)
      : sum(factor == 1 ? x + (anchor + bias)
                        : mulAdd(x, factor, anchor + bias)),
        number(sum - (anchor + bias)) {}

  static constexpr double anchor = 0x1.8p23;
  Lanes sum, number;
};

/// The f32 whose exponent field is the low bits of `biased`.
Lanes powerOfTwo(Lanes biased) {
  return (biased.bits() << fractionBits).asFloats();
}

/// Its value times 2^shift, which costs nothing.
template <typename Coefficients>
Lanes polynomial(Lanes x, const Coefficients &coefficients, int shift = 0) {
  auto highestFirst = llvm::reverse(coefficients);
  Lanes sum = x.like(std::ldexp(*highestFirst.begin(), shift));
  for (auto coefficient : llvm::drop_begin(highestFirst))
    sum = mulAdd(sum, x, std::ldexp(coefficient, shift));
  return sum;
}

Lanes subtractLn2s(Lanes x, Lanes count) {
  constexpr SplitConstant split(ln2);
  return mulAdd(count, -split.low, mulAdd(count, -split.high, x));
}

//===----------------------------------------------------------------------===//
// Exponentials
//===----------------------------------------------------------------------===//

/// b^x = 2^n * P(reduce(x, n)), where n is the nearest to x * log2(b).
///
/// A masked softmax is full of -inf or -1e30. Their zeros must not come from
/// an underflow, for which many CPUs take a hundred cycles.
Lanes exponential(Lanes x, Hints hints, double log2Base,
                  ArrayRef<float> coefficients,
                  Lanes (*reduce)(Lanes x, Lanes n)) {
  if (!hints.isNotPositive)
    x = atMost(x, 128.4 / log2Base);
  if (InstructionSet::Shortcuts *shortcuts = x.instructions().shortcuts()) {
    Lanes n = Nearest(x, log2Base).number;
    Lanes power = x.wrap(shortcuts->scale(
        x.builder(), polynomial(reduce(x, n), coefficients), n));
    return select(x.compare(CmpFPredicate::UGE, -151 / log2Base), power, 0);
  }
  // From the denormals to infinity, 2^n takes two factors. If one end is not
  // needed, one of them is a constant. At the lower bound the others are zero.
  bool hasOneEnd = hints.isNotPositive || hints.isAddedToOne;
  int shift = hints.isNotPositive ? -32 : hints.isAddedToOne ? 1 : 0;
  int bias = hasOneEnd ? exponentBias - shift : 2 * exponentBias;
  x = atLeast(x, -bias / log2Base);
  Nearest n(x, log2Base, bias);
  Lanes rest = polynomial(reduce(x, n.number), coefficients, shift);
  if (hasOneEnd)
    return rest * powerOfTwo(n.sum);
  Lanes half = n.sum.bits() >> 1;
  return rest * powerOfTwo(half) * powerOfTwo(n.sum.bits() - half);
}

Lanes emitExp(Lanes x, Hints hints) {
  return exponential(x, hints, log2e, coefficients::exp, subtractLn2s);
}

Lanes emitExp2(Lanes x, Hints hints) {
  return exponential(x, hints, 1, coefficients::exp2,
                     [](Lanes x, Lanes n) { return x - n; });
}

/// (e^x - 1) / 2^shift, as 2^n (e^r - 1) + (2^n - 1). 2^(n - shift) has to be
/// a normal number.
Lanes scaledExpm1(Lanes x, int shift) {
  Nearest n(x, log2e, exponentBias - shift);
  Lanes r = subtractLn2s(x, n.number);
  Lanes small = mulAdd(polynomial(r, coefficients::expm1), r * r, r);
  Lanes scale = powerOfTwo(n.sum);
  return mulAdd(scale, small, scale - std::ldexp(1.0, -shift));
}

Lanes emitExpm1(Lanes x, Hints) {
  Lanes half = scaledExpm1(atLeast(atMost(x, 89), -20), 1);
  return select(abs(x) < 0x1p-25, x, half + half);
}

/// With x = n ln(2) / 2 + r, the addition theorem joins tanh(r) and
/// (2^n - 1) / (2^n + 1). The result is exactly odd, and never beyond 1.
Lanes emitTanh(Lanes x, Hints) {
  x = atLeast(atMost(x, 10), -10);
  Nearest n(x, 2 * log2e, exponentBias);
  Lanes r = mulAdd(n.number, -ln2 / 2, x);
  Lanes small = r * polynomial(r * r, coefficients::tanh);
  Lanes scale = powerOfTwo(n.sum);
  // Negated, so that it is -0 and not 0 that joins a tanh(r) of -0.
  Lanes minus = -(x.like(1) - scale);
  Lanes plus = scale + 1;
  return mulAdd(plus, small, minus) / mulAdd(minus, small, plus);
}

/// 1 - erfc(|x|), which loses the digits of a small result.
Lanes coarseErf(Lanes x) {
  Lanes magnitude = atMost(abs(x), 4);
  Lanes slope = polynomial(magnitude, coefficients::log2Erfc);
  Lanes sum = mulAdd(magnitude, slope, Nearest::anchor + exponentBias);
  Lanes r =
      mulAdd(magnitude, slope, x.like(Nearest::anchor + exponentBias) - sum);
  return copySign(
      mulAdd(-polynomial(r, coefficients::exp2), powerOfTwo(sum), 1), x);
}

Lanes emitErf(Lanes x, Hints hints) {
  InstructionSet::Shortcuts *shortcuts = x.instructions().shortcuts();
  if (!shortcuts && hints.isAddedToOne && x.features().fma)
    return coarseErf(x);
  if (!shortcuts) {
    Lanes magnitude = atMost(abs(x), 4);
    Lanes logErfc = magnitude * polynomial(magnitude, coefficients::logErfc);
    return copySign(scaledExpm1(logErfc, 0), x);
  }
  constexpr double width = coefficients::erfPieceWidth;
  constexpr size_t lastPiece = std::size(coefficients::erfPieces[0]) - 1;
  Lanes magnitude = atMost(abs(x), lastPiece * width);
  Nearest piece(magnitude, 1 / width);
  Lanes r = mulAdd(piece.number, -width, magnitude);
  Lanes index = piece.sum.bits();
  std::optional<Lanes> sum;
  for (const auto &table : llvm::reverse(coefficients::erfPieces)) {
    Lanes coefficient = x.wrap(shortcuts->lookUp(x.builder(), table, index));
    sum = sum ? mulAdd(*sum, r, coefficient) : coefficient;
  }
  return copySign(*sum, x);
}

//===----------------------------------------------------------------------===//
// Logarithms
//===----------------------------------------------------------------------===//

/// x = 2^exponent * significand, the latter in [3/4, 3/2). If log(x) is not
/// finite, one of them is that infinity or NaN.
struct Factors {
  Lanes exponent, significand;
};

Factors factorize(Lanes x) {
  ImplicitLocOpBuilder &builder = x.builder();
  if (InstructionSet::Shortcuts *shortcuts = x.instructions().shortcuts()) {
    Lanes significand = x.wrap(shortcuts->significand(builder, x));
    Lanes exponent = x.wrap(shortcuts->exponent(builder, x));
    return {exponent - x.wrap(shortcuts->exponent(builder, significand)),
            significand};
  }
  auto ofNormal = [&](Lanes normal) -> Factors {
    Lanes bits = normal.bits();
    Lanes shift = (bits - std::bit_cast<int32_t>(0.75f))
                      .emit<arith::ShRSIOp>(fractionBits);
    return {shift.cast<arith::SIToFPOp>(builder.getF32Type()),
            (bits - (shift << fractionBits)).asFloats()};
  };
  auto general = [&]() -> SmallVector<Lanes, 2> {
    Lanes isDenormal = x < std::numeric_limits<float>::min();
    auto [exponent, significand] =
        ofNormal(select(isDenormal, x * (1 << fractionBits), x));
    exponent = exponent - select(isDenormal, x.like(fractionBits), 0);
    exponent = select(x < INFINITY, exponent, x);
    exponent = select(x < 0, NAN, select(isEqual(x, 0), -INFINITY, exponent));
    return {exponent, significand};
  };
  auto branching = [&] {
    // Adding 1 to the exponent takes infinity and NaN to the negative numbers.
    Lanes isRare = x.bits() + (1 << fractionBits) < (2 << fractionBits);
    Factors usual = ofNormal(x);
    return unlessAny(isRare, {usual.exponent, usual.significand}, general);
  };
  SmallVector<Lanes, 2> factors =
      x.features().fastBranches ? branching() : general();
  return {factors[0], factors[1]};
}

Lanes logNearOne(Lanes significand) {
  Lanes f = significand - 1;
  return mulAdd(polynomial(f, coefficients::log), f * f, f);
}

/// exponent * logOfTwo + rest. The product is exact, so that the logarithms of
/// round numbers, which programs go on to truncate, are rounded correctly.
Lanes addExponent(Lanes exponent, double logOfTwo, Lanes rest) {
  SplitConstant split(logOfTwo);
  return mulAdd(exponent, split.high, mulAdd(exponent, split.low, rest));
}

Lanes emitLog(Lanes x, Hints) {
  auto [exponent, significand] = factorize(x);
  return addExponent(exponent, ln2, logNearOne(significand));
}

Lanes emitLog2(Lanes x, Hints) {
  auto [exponent, significand] = factorize(x);
  return mulAdd(logNearOne(significand), log2e, exponent);
}

Lanes emitLog10(Lanes x, Hints) {
  auto [exponent, significand] = factorize(x);
  return addExponent(exponent, ln2 * log10e, logNearOne(significand) * log10e);
}

/// log(1 + x), plus the first-order effect of what rounding 1 + x lost.
Lanes emitLog1p(Lanes x, Hints) {
  Lanes sum = x + 1;
  Lanes lost = x - (sum - 1);
  Lanes correction = select(lost.compare(CmpFPredicate::ONE, 0), lost / sum, 0);
  auto [exponent, significand] = factorize(sum);
  return copySign(
      addExponent(exponent, ln2, logNearOne(significand) + correction), x);
}

/// log(a + sqrt(a^2 +- 1)), given that logarithm's argument less 1. Where the
/// square has swallowed the 1, and before it overflows, this is log(2 a).
Lanes inverseHyperbolic(Lanes a, Lanes excess) {
  Lanes isLarge = a > 0x1p12;
  return emitLog1p(select(isLarge, a - 1, excess), {}) +
         select(isLarge, a.like(ln2), 0);
}

Lanes emitAsinh(Lanes x, Hints) {
  Lanes a = abs(x), root = mulAdd(a, a, 1).emit<math::SqrtOp>();
  return copySign(inverseHyperbolic(a, mulAdd(a, a / (root + 1), a)), x);
}

Lanes emitAcosh(Lanes x, Hints) {
  Lanes t = x - 1, root = mulAdd(t, t, t + t).emit<math::SqrtOp>();
  return select(x < 1, NAN, inverseHyperbolic(x, atLeast(t + root, 0)));
}

//===----------------------------------------------------------------------===//
// Sine and cosine
//===----------------------------------------------------------------------===//

/// sin(x - multiple * pi), negated where `parity` is odd. Needs FMA.
Lanes reducedSine(Lanes x, Lanes multiple, Lanes parity) {
  // Pi to 72 bits.
  for (float part : {0x1.921fb6p+1f, -0x1.777a5cp-24f, -0x1.ee59dap-49f})
    x = mulAdd(multiple, -part, x);
  Lanes square = x * x;
  Lanes sine = mulAdd(polynomial(square, coefficients::sin) * square, x, x);
  sine = atLeast(atMost(sine, 1), -1);
  return (sine.bits() ^ (parity.bits() << 31)).asFloats();
}

/// Takes from the library the lanes in which `x` is too large for reducedSine.
Lanes orLibraryIfLarge(Lanes inlined, StringRef name, Lanes x) {
  Lanes isLarge = abs(x) > 0x1p17;
  return unlessAny(isLarge, inlined, [&] {
    return select(isLarge, callLibrary(name, x), inlined);
  });
}

Lanes emitSin(Lanes x, Hints) {
  Nearest n(x, 1 / pi);
  Lanes sine = select(isEqual(x, 0), x, reducedSine(x, n.number, n.sum));
  return orLibraryIfLarge(sine, "sin", x);
}

Lanes emitCos(Lanes x, Hints) {
  Lanes magnitude = abs(x);
  Nearest n(mulAdd(magnitude, 1 / pi, 0.5), 1);
  Lanes cosine = reducedSine(magnitude, n.number - 0.5, n.sum);
  // The polynomial is least accurate where it should give 1.
  cosine = select(magnitude < 0x1p-12, 1.0, cosine);
  return orLibraryIfLarge(cosine, "cos", x);
}

//===----------------------------------------------------------------------===//
// In f64
//===----------------------------------------------------------------------===//

/// magnitude^y as 2^(y log2 magnitude), both by their Taylor series.
Lanes positivePower(Lanes magnitude, Lanes y) {
  auto widen = [](Lanes x) {
    return x.cast<arith::ExtFOp>(x.builder().getF64Type());
  };
  std::array<double, 7> log2Series;
  for (auto [k, term] : llvm::enumerate(log2Series))
    term = 2 * log2e / static_cast<double>(2 * k + 1);
  std::array<double, 9> exp2Series{1};
  for (size_t k = 1; k < exp2Series.size(); ++k)
    exp2Series[k] = exp2Series[k - 1] * ln2 / static_cast<double>(k);

  auto [exponent, significand] = factorize(magnitude);
  Lanes m = widen(significand), s = (m - 1) / (m + 1);
  Lanes t =
      mulAdd(s, polynomial(s * s, log2Series), widen(exponent)) * widen(y);
  t = atLeast(atMost(t, 200), -200);
  constexpr double anchor = 0x1.8p52 + 1023;
  Lanes sum = t + anchor;
  Lanes power = polynomial(t - (sum - anchor), exp2Series) *
                (sum.bits() << 52).asFloats();
  return power.cast<arith::TruncFOp>(y.builder().getF32Type());
}

/// Stirling's series for x + 8, less the logarithm of the eight factors
/// between. In f64 enough digits are left near the zeros.
Lanes positiveLgamma(Lanes x) {
  constexpr int steps = 8;
  // The Bernoulli numbers B(2k), over 2k (2k - 1).
  constexpr double series[] = {1.0 / 12,    -1.0 / 360, 1.0 / 1260,
                               -1.0 / 1680, 1.0 / 1188, -691.0 / 360360,
                               1.0 / 156};
  Lanes factors = x, z = x + steps, inverse = z.like(1) / z;
  for (int k = 1; k < steps; ++k)
    factors = factors * (x + k);
  Lanes sum =
      mulAdd(z - 0.5, callLibrary("log", z), z.like(std::log(2 * pi) / 2) - z) -
      callLibrary("log", factors);
  return mulAdd(inverse, polynomial(inverse * inverse, series), sum);
}

Lanes emitLgamma(Lanes x, Hints) {
  if (!x.features().fastF64)
    return callLibrary("lgamma", x);
  Lanes wide = x.cast<arith::ExtFOp>(x.builder().getF64Type());
  Lanes isReflected = wide.compare(CmpFPredicate::OLE, 0);
  Lanes positive =
      positiveLgamma(select(isReflected, wide.like(1) - wide, wide));
  // Euler's reflection formula.
  Lanes result =
      unlessAny(isReflected, positive, [&] {
        Lanes fraction = wide - wide.emit<math::RoundEvenOp>();
        Lanes sine = abs(callLibrary("sin", fraction * pi));
        return select(isReflected,
                      callLibrary("log", sine.like(pi) / sine) - positive,
                      positive);
      }).cast<arith::TruncFOp>(x.builder().getF32Type());
  result = select(isEqual(x, 1) | isEqual(x, 2), 0.0, result);
  // Near a negative zero of the function, that formula's terms cancel.
  Lanes isOutside = abs(x).compare(CmpFPredicate::UGT, 1e30) |
                    ((x < 0) & (abs(result) < 1e-4));
  return unlessAny(isOutside, result, [&] {
    return select(isOutside, callLibrary("lgamma", x), result);
  });
}

struct Approximation {
  Function function;
  Lanes (*emit)(Lanes, Hints);
  bool needsFma = false;
};

constexpr Approximation approximations[] = {
    {Function::Exp, emitExp},
    {Function::Exp2, emitExp2},
    {Function::Expm1, emitExpm1},
    {Function::Tanh, emitTanh},
    {Function::Erf, emitErf},
    {Function::Log, emitLog},
    {Function::Log2, emitLog2},
    {Function::Log10, emitLog10},
    {Function::Log1p, emitLog1p},
    {Function::Asinh, emitAsinh},
    {Function::Acosh, emitAcosh},
    {Function::Lgamma, emitLgamma},
    {Function::Sin, emitSin, /*needsFma=*/true},
    {Function::Cos, emitCos, /*needsFma=*/true},
};

} // namespace

std::optional<Lanes> approximate(Function function, Lanes x, Hints hints) {
  if (x.features().exponentials &&
      llvm::is_contained({Function::Exp, Function::Exp2, Function::Tanh},
                         function))
    return std::nullopt;
  for (const Approximation &approximation : approximations)
    if (approximation.function == function &&
        (!approximation.needsFma || x.features().fma))
      return approximation.emit(x, hints);
  return std::nullopt;
}

Lanes approximatePower(Lanes base, Lanes exponent) {
  Lanes power = positivePower(abs(base), exponent);
  auto isWhole = [](Lanes x) { return isEqual(x.emit<math::FloorOp>(), x); };
  Lanes isOdd = isWhole(exponent) & (isWhole(exponent * 0.5) ^ 1);
  power = select(isOdd, copySign(power, base), power);
  power = select((isWhole(exponent) ^ 1) & (base < 0) & (base > -INFINITY), NAN,
                 power);
  return select(isEqual(exponent, 0) | isEqual(base, 1) |
                    (isEqual(base, -1) & isEqual(abs(exponent), INFINITY)),
                1.0, power);
}

} // namespace thunderc
