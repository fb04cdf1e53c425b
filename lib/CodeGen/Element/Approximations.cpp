//===- Approximations.cpp - The inlined f32 functions ---------------------===//
//
// Each reduces its argument to a small interval, evaluates a polynomial there,
// and undoes the reduction. NaN flows through the arithmetic by itself.
//
//===----------------------------------------------------------------------===//

#include "Element/Approximations.h"

#include "Element/Coefficients.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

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

Lanes polynomial(Lanes x, ArrayRef<float> coefficients) {
  Lanes sum = x.like(coefficients.back());
  for (float coefficient : llvm::reverse(coefficients.drop_back()))
    sum = mulAdd(sum, x, coefficient);
  return sum;
}

Lanes subtractLn2s(Lanes x, Lanes count) {
  constexpr SplitConstant split(ln2);
  return mulAdd(count, -split.low, mulAdd(count, -split.high, x));
}

//===----------------------------------------------------------------------===//
// Exponentials
//===----------------------------------------------------------------------===//

/// b^x = 2^n * reduced(x, n), where n is the nearest to x * log2(b).
///
/// A masked softmax is full of -inf or -1e30. Their zeros must not come from
/// an underflow, for which many CPUs take a hundred cycles.
Lanes exponential(Lanes x, double log2Base,
                  function_ref<Lanes(Lanes x, Lanes n)> reduced) {
  x = atMost(x, 129 / log2Base);
  if (MathLibrary::Shortcuts *shortcuts = x.library().shortcuts()) {
    Lanes n = Nearest(x, log2Base).number;
    Lanes power = x.wrap(shortcuts->scale(x.builder(), reduced(x, n), n));
    return select(x.compare(CmpFPredicate::UGE, -151 / log2Base), power, 0);
  }
  // 2^n in two factors reaches the denormals. At the bound, both are zero.
  x = atLeast(x, -2 * exponentBias / log2Base);
  Nearest n(x, log2Base, 2 * exponentBias);
  Lanes half = n.sum.bits() >> 1;
  return reduced(x, n.number) * powerOfTwo(half) *
         powerOfTwo(n.sum.bits() - half);
}

Lanes emitExp(Lanes x) {
  return exponential(x, log2e, [](Lanes x, Lanes n) {
    return polynomial(subtractLn2s(x, n), coefficients::exp);
  });
}

Lanes emitExp2(Lanes x) {
  return exponential(x, 1, [](Lanes x, Lanes n) {
    return polynomial(x - n, coefficients::exp2);
  });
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

Lanes emitExpm1(Lanes x) {
  Lanes half = scaledExpm1(atLeast(atMost(x, 89), -20), 1);
  return select(abs(x) < 0x1p-25, x, half + half);
}

/// With x = n ln(2) / 2 + r, the addition theorem joins tanh(r) and
/// (2^n - 1) / (2^n + 1). The result is exactly odd, and never beyond 1.
Lanes emitTanh(Lanes x) {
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

Lanes emitErf(Lanes x) {
  MathLibrary::Shortcuts *shortcuts = x.library().shortcuts();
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
  if (MathLibrary::Shortcuts *shortcuts = x.library().shortcuts()) {
    Lanes significand = x.wrap(shortcuts->significand(builder, x));
    Lanes exponent = x.wrap(shortcuts->exponent(builder, x));
    return {exponent - x.wrap(shortcuts->exponent(builder, significand)),
            significand};
  }
  Lanes isDenormal = x < std::numeric_limits<float>::min();
  Lanes bits = select(isDenormal, x * (1 << fractionBits), x).bits();
  Lanes shift =
      (bits - std::bit_cast<int32_t>(0.75f)).emit<arith::ShRSIOp>(fractionBits);
  Lanes exponent = shift.cast<arith::SIToFPOp>(builder.getF32Type()) -
                   select(isDenormal, x.like(fractionBits), 0);
  exponent = select(x < INFINITY, exponent, x);
  exponent = select(x < 0, NAN, select(isEqual(x, 0), -INFINITY, exponent));
  return {exponent, (bits - (shift << fractionBits)).asFloats()};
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

Lanes emitLog(Lanes x) {
  auto [exponent, significand] = factorize(x);
  return addExponent(exponent, ln2, logNearOne(significand));
}

Lanes emitLog2(Lanes x) {
  auto [exponent, significand] = factorize(x);
  return mulAdd(logNearOne(significand), log2e, exponent);
}

Lanes emitLog10(Lanes x) {
  auto [exponent, significand] = factorize(x);
  return addExponent(exponent, ln2 * log10e, logNearOne(significand) * log10e);
}

/// log(1 + x), plus the first-order effect of what rounding 1 + x lost.
Lanes emitLog1p(Lanes x) {
  Lanes sum = x + 1;
  Lanes lost = x - (sum - 1);
  Lanes correction = select(lost.compare(CmpFPredicate::ONE, 0), lost / sum, 0);
  auto [exponent, significand] = factorize(sum);
  return copySign(
      addExponent(exponent, ln2, logNearOne(significand) + correction), x);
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
  ImplicitLocOpBuilder &builder = x.builder();
  Lanes isLarge = abs(x) > 0x1p17;
  auto branch = scf::IfOp::create(builder, x.type(), isLarge.any(),
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  Lanes called = x.wrap(x.library().call(builder, name, Value(x)));
  scf::YieldOp::create(builder, Value(select(isLarge, called, inlined)));
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, Value(inlined));
  return x.wrap(branch.getResult(0));
}

Lanes emitSin(Lanes x) {
  Nearest n(x, 1 / pi);
  Lanes sine = select(isEqual(x, 0), x, reducedSine(x, n.number, n.sum));
  return orLibraryIfLarge(sine, "sin", x);
}

Lanes emitCos(Lanes x) {
  Lanes magnitude = abs(x);
  Nearest n(mulAdd(magnitude, 1 / pi, 0.5), 1);
  Lanes cosine = reducedSine(magnitude, n.number - 0.5, n.sum);
  // The polynomial is at its least exact where it should give 1.
  cosine = select(magnitude < 0x1p-12, 1.0, cosine);
  return orLibraryIfLarge(cosine, "cos", x);
}

struct Approximation {
  Function function;
  Lanes (*emit)(Lanes);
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
    {Function::Sin, emitSin, /*needsFma=*/true},
    {Function::Cos, emitCos, /*needsFma=*/true},
};

} // namespace

std::optional<Lanes> approximate(Function function, Lanes x) {
  if (x.library().features().exponentials &&
      llvm::is_contained({Function::Exp, Function::Exp2, Function::Tanh},
                         function))
    return std::nullopt;
  for (const Approximation &approximation : approximations)
    if (approximation.function == function &&
        (!approximation.needsFma || x.library().features().fma))
      return approximation.emit(x);
  return std::nullopt;
}

} // namespace thunderc
