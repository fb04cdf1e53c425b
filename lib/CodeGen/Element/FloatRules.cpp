//===- FloatRules.cpp - Functions of floats -------------------------------===//

#include "Element/Approximations.h"
#include "Element/Half.h"
#include "Element/Rules.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using arith::CmpFPredicate;

namespace thunderc {
namespace {

/// Calls the function of <math.h> that has the same name.
Lanes callLibrary(Function function, ArrayRef<Lanes> operands) {
  Lanes first = operands.front();
  return first.wrap(first.instructions().call(
      first.builder(), info(function).name, SmallVector<Value>(operands)));
}

Lanes reciprocal(Lanes x) { return x.like(1) / x; }
Lanes squareRoot(Lanes x) { return x.emit<math::SqrtOp>(); }

/// `bound` is atLeast or atMost, which pass on only their first operand's NaN.
Lanes extreme(Lanes a, Lanes b, Lanes (*bound)(Lanes, const Operand &)) {
  // The order matters only in a tie between zeros.
  if (a.asFloatConstant().value_or(0) != 0)
    std::swap(a, b);
  if (!std::isnan(b.asFloatConstant().value_or(NAN)))
    return bound(a, b);
  // With `b` for the NaN, LLVM would merge the selects and lose vmaxps.
  return select(isNan(b), b.like(NAN), bound(a, b));
}

/// Pixels are divided by 255. A reciprocal in two parts takes a third of the
/// time, and there are few enough bytes to see that it gives the same bits.
Lanes byteOver(Lanes byte, Lanes divisor) {
  double number = divisor.asFloatConstant().value_or(0);
  if (byte.width() != 32 || !byte.features().fma ||
      !(number >= 1 && number < 0x1p32))
    return byte / divisor;
  auto high = static_cast<float>(1 / number);
  auto low = static_cast<float>(1 / number - high);
  for (int k = 0; k <= UINT8_MAX; ++k)
    if (auto x = static_cast<float>(k);
        std::fma(x, high, x * low) != x / static_cast<float>(number))
      return byte / divisor;
  return mulAdd(byte, high, byte * low);
}

/// Whether a function of f32 is best computed in f64.
bool canWiden(Lanes x) { return x.width() == 32 && x.features().fastF64; }

Lanes truncatedRemainder(Lanes a, Lanes b) {
  auto general = [&] { return callLibrary(Function::Fmod, {a, b}); };
  if (a.features().fma && a.features().fastBranches) {
    // Below the bound the quotient is right or one too large, and either way
    // the rest is exact.
    Lanes x = abs(a), y = abs(b);
    Lanes rest = mulAdd(-(x / y).emit<math::TruncOp>(), y, x);
    Lanes bound = y * (a.width() == 32 ? 0x1p23 : 0x1p52);
    return unlessAny(x.compare(CmpFPredicate::UGE, bound) |
                         isEqual(bound, INFINITY),
                     copySign(select(rest < 0, rest + y, rest), a), general);
  }
  if (!canWiden(a))
    return general();
  // Below the bound, f64 has the exact whole quotient, product and difference.
  Type f64 = a.builder().getF64Type();
  Lanes x = a.cast<arith::ExtFOp>(f64), y = b.cast<arith::ExtFOp>(f64);
  Lanes rest = x - (x / y).emit<math::TruncOp>() * y;
  Lanes bound = abs(b) * 0x1p24;
  return unlessAny(
      abs(a).compare(CmpFPredicate::UGE, bound) | isEqual(bound, INFINITY),
      copySign(rest.cast<arith::TruncFOp>(a.builder().getF32Type()), a),
      general);
}

Lanes flooredRemainder(Lanes a, Lanes b) {
  Lanes rest = truncatedRemainder(a, b);
  return select(differs(rest, 0) & ((rest < 0) ^ (b < 0)), rest + b, rest);
}

/// Eager has the same special cases for constant exponents, and they change
/// results: pow(-inf, 0.5) is NaN.
Lanes power(Lanes base, Lanes exponent, DType dtype) {
  std::optional<double> constant = exponent.asFloatConstant();
  if (constant == 0)
    return base.like(1);
  if (constant == 1)
    return base;
  if (constant == 2)
    return base * base;
  if (constant == 3)
    return base * base * base;
  if (constant == -1)
    return reciprocal(base);
  if (constant == -2)
    return reciprocal(base * base);
  if (constant == 0.5 && dtype != DType::F16)
    return squareRoot(base);
  if (constant == -0.5 && dtype != DType::F16)
    return reciprocal(squareRoot(base));
  // These are not eager's cases, but within 3 ULP.
  if (constant == 4)
    return (base * base) * (base * base);
  if (constant == 1.5 || constant == -1.5) {
    base = select(isEqual(base, -INFINITY), INFINITY, base);
    return constant == 1.5 ? base * squareRoot(base)
                           : reciprocal(base) / squareRoot(base);
  }
  return canWiden(base) ? approximatePower(base, exponent)
                        : callLibrary(Function::Pow, {base, exponent});
}

/// Neighbouring floats of one sign have neighbouring bits.
Lanes nextAfter(Lanes from, Lanes toward, DType dtype) {
  Lanes isZero = isEqual(from, 0);
  Lanes grows = isZero | isEqual(from < toward, from > 0);
  Lanes start = select(isZero, copySign(from, toward), from);
  Lanes bits = isHalf(dtype) ? narrowHalf(start, dtype) : start.bits();
  bits = bits + select(grows, bits.like(1), -1);
  Lanes next = isHalf(dtype) ? widenHalf(bits, dtype) : bits.asFloats();
  next = select(isEqual(from, toward), toward, next);
  return select(from.compare(CmpFPredicate::UNO, toward), NAN, next);
}

/// Three normal powers of two reach from any float to any other. The first two
/// stop short of the denormals unless the result is 0, so only the last rounds.
Lanes scaleByPowerOfTwo(Lanes x, Lanes exponent) {
  const int digits = x.width() == 64 ? 53 : 24;
  const int most = x.width() == 64 ? 1023 : 127, lowest = 1 - most;
  auto powerOfTwo = [&](Lanes n) {
    // This sum has the biased exponent in its lowest bits.
    Lanes sum = n + (std::ldexp(1.5, digits - 1) + most);
    return (sum.bits() << (digits - 1)).asFloats();
  };
  for (int factor = 0; factor < 2; ++factor) {
    Lanes step = select(exponent < lowest, exponent.like(lowest + digits), 0);
    step = select(exponent > most, most, step);
    x = x * powerOfTwo(step);
    exponent = exponent - step;
  }
  return x * powerOfTwo(atLeast(atMost(exponent, most), lowest));
}

/// The functions whose results may have more digits than their operands.
Lanes applyInexact(Function function, DType dtype, ArrayRef<Lanes> operands,
                   Hints hints) {
  Lanes a = operands.front();
  switch (function) {
  case Function::Reciprocal:
    return reciprocal(a);
  case Function::Sqrt:
    return squareRoot(a);
  case Function::Rsqrt:
    return reciprocal(squareRoot(a));
  case Function::Add:
    return a + operands[1];
  case Function::Sub:
    return a - operands[1];
  case Function::Mul:
    return a * operands[1];
  case Function::Div:
    return hints.isByte ? byteOver(a, operands[1]) : a / operands[1];
  case Function::Fma:
    return mulAdd(a, operands[1], operands[2]);
  case Function::Fmod:
    return truncatedRemainder(a, operands[1]);
  case Function::Remainder:
    return flooredRemainder(a, operands[1]);
  case Function::Ldexp:
    return scaleByPowerOfTwo(a, operands[1]);
  case Function::Pow:
    return power(a, operands[1], dtype);
  default:
    if (dtype != DType::F64)
      if (std::optional<Lanes> inlined = approximate(function, a, hints))
        return *inlined;
    return callLibrary(function, operands);
  }
}

} // namespace

Lanes applyToFloats(Function function, DType dtype, ArrayRef<Lanes> operands,
                    Hints hints) {
  Lanes a = operands.front();
  Lanes b = operands.back();
  switch (function) {
  case Function::Abs:
    return abs(a);
  case Function::Neg:
    return -a;
  case Function::Sign:
    return select(a.compare(CmpFPredicate::ONE, 0), copySign(a.like(1), a), 0);
  case Function::Signbit:
    return a.bits() < 0;
  case Function::IsFinite:
    return abs(a) < INFINITY;
  case Function::Ceil:
    return a.emit<math::CeilOp>();
  case Function::Floor:
    return a.emit<math::FloorOp>();
  case Function::Round:
    return a.emit<math::RoundEvenOp>();
  case Function::Trunc:
    return a.emit<math::TruncOp>();
  case Function::Nextafter:
    return nextAfter(a, b, dtype);
  case Function::Copysign:
    return copySign(a, b);
  case Function::Maximum:
    return extreme(a, b, atLeast);
  case Function::Minimum:
    return extreme(a, b, atMost);
  case Function::Eq:
    return isEqual(a, b);
  case Function::Ne:
    return differs(a, b);
  case Function::Lt:
    return a < b;
  case Function::Gt:
    return a > b;
  case Function::Le:
    return a.compare(CmpFPredicate::OLE, b);
  case Function::Ge:
    return a.compare(CmpFPredicate::OGE, b);
  default:
    Lanes result = applyInexact(function, dtype, operands, hints);
    return isHalf(dtype) ? roundToHalf(result, dtype, hints) : result;
  }
}

} // namespace thunderc
