//===- Arithmetic.cpp - ATen's elementwise arithmetic on several tensors --===//

#include "Table/Table.h"
#include "Values/Loops.h"

#include <cmath>
#include <numbers>

namespace thunderc::importer {
using enum Promotion;

static void requireFactorOf(const Tensor &x, const Tensor &factor) {
  require(info(factor.dtype()).kind <= std::max(info(x.dtype()).kind, Integers),
          "the factor must not be {0} if the operands have dtype {1}",
          factor.describe(), x.dtype());
}

static Tensor add(Tensor a, Tensor b, Tensor alpha) {
  require(!alpha.is(Bools) || a.is(Bools),
          "a bool alpha is only supported for bool results");
  requireFactorOf(b, alpha);
  return (a.widen() + scaled(b.widen(), alpha)).to(a.dtype());
}

static Object subtract(Tensor a, Tensor b, Tensor alpha) {
  require(!a.is(Bools) && !b.is(Bools) && !alpha.is(Bools),
          "subtraction with a bool is not supported; use `^` or `~` instead");
  return pointwise({a, b}, Numbers, Exact, [&](ArrayRef<Tensor> x) {
    requireFactorOf(x[1], alpha);
    requireFits(alpha, x[1].dtype());
    // Negating the complex product would give its zeros other signs.
    if (x[1].is(Complexes))
      return add(x[0], x[1], -alpha);
    return (x[0].widen() - scaled(x[1].widen(), alpha)).to(x[0].dtype());
  });
}

static Tensor truncatedQuotient(const Tensor &a, const Tensor &b) {
  return trunc(checkedDivision(Function::Div, a, b));
}

static Tensor flooredQuotient(const Tensor &a, const Tensor &b) {
  Tensor quotient = checkedDivision(Function::Div, a, b);
  Tensor rest = apply(Function::Fmod, {a, b});
  Tensor borrow = ((rest != 0) & ((rest < 0) != (b < 0))).to(a.dtype());
  if (a.is(Integers))
    return quotient - borrow;
  // floor(a / b) is wrong where the quotient rounds up to an integer.
  Tensor exact = (a - rest) / b - borrow, whole = floor(exact);
  whole = where(exact - whole > 0.5, whole + 1, whole);
  return where(b == 0, quotient,
               where(exact == 0, copysign(0, quotient), whole));
}

static Object divide(Tensor a, Tensor b, std::optional<StringRef> rounding) {
  if (!rounding)
    return pointwise({a, b}, Inexact,
                     is(commonType({a, b}), Inexact) ? WideScalars : ToFloat,
                     [](ArrayRef<Tensor> x) { return x[0] / x[1]; });
  require(
      rounding == "trunc" || rounding == "floor",
      "expected rounding_mode to be None, 'trunc' or 'floor', but got '{0}'",
      *rounding);
  // Eager rounds each step to a 16-bit float, unless the divisor is a scalar.
  return pointwise({a, b}, Reals, b.numel() == 1 ? WideScalars : Exact,
                   [&](ArrayRef<Tensor> x) {
                     return rounding == "trunc" ? truncatedQuotient(x[0], x[1])
                                                : flooredQuotient(x[0], x[1]);
                   });
}

/// Eager's short cuts, where they show in more than the last digit, for a
/// number that is known only in the call.
static Tensor powerWithShortCuts(const Tensor &x, const Tensor &exponent) {
  Tensor result = pow(x, exponent);
  for (double each : {0.5, -0.5, 0.0, 1.0, 2.0, 3.0, -1.0, -2.0})
    if (x.is(Complexes) || std::abs(each) == 0.5)
      result = where(exponent == each, pow(x, each), result);
  return result;
}

static void requireExponentOf(const Tensor &base, const Tensor &exponent) {
  DType dtype = commonType({base, exponent});
  if (is(dtype, Integers) && exponent.is(Integers)) {
    constexpr char negative[] =
        "integers to negative integer powers are not allowed";
    if (exponent.constant())
      require(Object(exponent).as<int64_t>() >= 0, negative);
    else if (!isOfSizes(exponent) || !provablyLessEqual(0, sizeOf(exponent)))
      builder().check(exponent >= 0, FailureKind::Assertion, negative);
  }
  if (is(dtype, Integers) || isHalf(dtype))
    requireFits(exponent, dtype);
}

static Object elementwisePower(Tensor base, Tensor exponent) {
  if (exponent.isNumber() || exponent.constant())
    requireExponentOf(base, exponent);
  // A power of 1/2 becomes a square root, as eager's does but for f16. The two
  // differ at -0 and at -inf.
  bool avoidsRoot = base.dtype() == DType::F16 && exponent.is(Floats) &&
                    exponent.constant() &&
                    std::abs(Object(exponent).as<double>()) == 0.5;
  bool choosesLate = exponent.isNumber() && !exponent.constant() &&
                     base.dtype() != DType::F16 &&
                     (exponent.is(Inexact) || base.is(Complexes));
  return pointwise(
      {base, exponent}, exponent.constant() ? AnyKind : Numbers, Exact,
      [&](ArrayRef<Tensor> x) {
        if (avoidsRoot)
          return pow(where(x[0] == -INFINITY, -x[0], x[0] + 0), x[1]);
        if (base.equals(1) && x[0].is(Complexes))
          return x[0];
        return choosesLate ? powerWithShortCuts(x[0], x[1]) : pow(x[0], x[1]);
      });
}

/// Eager lays out the powers of a number in row-major order. With a number for
/// the exponent, it is a function of one tensor.
static Tensor layOutPower(const Tensor &base, const Tensor &exponent,
                          const Object &result) {
  auto powers = result.as<Tensor>();
  if (base.isNumber())
    return contiguousCopy(powers);
  return exponent.isNumber()
             ? elementwiseLayout(powers, base.to(powers.dtype()))
             : powers;
}

static Tensor power(Tensor base, Tensor exponent) {
  return layOutPower(base, exponent, elementwisePower(base, exponent));
}

static Tensor floatPower(Tensor base, Tensor exponent) {
  DType dtype = promoteTypes(commonType({base, exponent}), DType::F64);
  Tensor wide = exponent.isNumber() ? exponent : exponent.to(dtype);
  return layOutPower(base, exponent, elementwisePower(base.to(dtype), wide));
}

static Object ldexp(Tensor x, Tensor exponent) {
  if (!x.is(Floats) || !exponent.is(Bits)) {
    // Eager multiplies by a power, which is rounded and may overflow by itself.
    bool isPlain = x.is(Bits) || x.dtype() == DType::F32;
    Tensor two = isPlain ? Tensor(2.0) : full({}, 2, x.dtype());
    Tensor scale = exp2(exponent.to(commonType({two, exponent})));
    return call("aten.mul", {x, isPlain ? contiguousCopy(scale)
                                        : elementwiseLayout(scale, exponent)});
  }
  requireKind(exponent.dtype(), Integers);
  Tensor wide = x.widen(), count = exponent.to(DType::I32).to(wide.dtype());
  Tensor result = apply(Function::Ldexp, {wide, count}).to(x.dtype());
  return result.shape() == x.shape() ? layoutLike(result, x)
                                     : elementwiseLayout(result, {x, exponent});
}

/// Euclid's algorithm. Its worst case, of Fibonacci's numbers, is far longer
/// than the usual one, so it is a loop.
static Tensor gcd(Tensor a, Tensor b) {
  constexpr int stepsPerPass = 6;
  Exprs shape = broadcastShape({a, b});
  return abs(repeatWhile(
      [](ArrayRef<Tensor> pair) {
        return sum(pair[1] != 0, dimRange(0, pair[1].rank()));
      },
      {a.expand(shape), b.expand(shape)},
      [](ArrayRef<Tensor> pair) {
        Tensor x = pair[0], y = pair[1];
        for (int step = 0; step < stepsPerPass; ++step) {
          Tensor done = y == 0, rest = apply(Function::Fmod, {x, y});
          x = where(done, x, y);
          y = where(done, y, rest);
        }
        return Tensors{x, y};
      })[0]);
}

static Tensor lcm(Tensor a, Tensor b) {
  Tensor divisor = gcd(a, b);
  return where(divisor == 0, 0, abs(apply(Function::Div, {a, divisor}) * b));
}

/// In the base whose natural logarithm is `unit`.
static Tensor logAddExp(const Tensor &a, const Tensor &b, double unit) {
  if (a.is(Complexes)) {
    Tensor isFirst = real(a) >= real(b), larger = where(isFirst, a, b),
           smaller = where(isFirst, b, a);
    // The difference of two infinities would be NaN.
    return where(real(smaller) == infinity, log(exp(a) + exp(b)),
                 where(real(larger) == -infinity, smaller,
                       larger + log1p(exp(smaller - larger))));
  }
  Tensor gap = where(a == b, 0, abs(a - b));
  return maximum(a, b) + log1p(exp(gap * -unit)) / unit;
}

static Tensor timesLogarithm(const Tensor &x, const Tensor &y,
                             const Tensor &logarithm) {
  return where((x == 0) & ~isnan(y), 0, x * logarithm);
}

static Object lerp(Tensor start, Tensor end, Tensor weight) {
  require(start.dtype() == end.dtype() &&
              (weight.rank() == 0 || weight.dtype() == start.dtype()),
          "expected dtype {0} for `end` and `weight`, but got {1} and {2}",
          start.dtype(), end.dtype(), weight.dtype());
  requireKind(start.dtype(), Inexact);
  requireFits(weight, computeType(start.dtype()));
  // Measuring from the nearer end makes both ends exact.
  return pointwise(
      {start, end, weight}, Inexact, weight.isNumber() ? WideScalars : Widen,
      [](ArrayRef<Tensor> x) {
        Tensor nearStart = abs(x[2]) < 0.5;
        Tensor share = where(nearStart, x[2], x[2] - 1), span = x[1] - x[0];
        Tensor base = where(nearStart, x[0], x[1]);
        return base.is(Complexes) ? share * span + base
                                  : apply(Function::Fma, {share, span, base});
      });
}

static Object addQuotient(Tensor x, Tensor a, Tensor b, Tensor value) {
  require(a.is(Inexact) || b.is(Inexact),
          "integer division with addcdiv is not supported");
  return pointwise({x, a, b}, Inexact, Widen, [&](ArrayRef<Tensor> y) {
    requireFits(value, y[1].dtype());
    return y[0] + scaled(y[1], value) / y[2];
  });
}

static Object fromParts(const Tensor &a, const Tensor &b, bool polar) {
  require(a.dtype() != DType::F16 || b.dtype() != DType::F16,
          "the dtype torch.complex32 is not supported");
  require(
      a.dtype() == b.dtype() && a.is(Floats) && !isHalf(a.dtype()),
      "expected both tensors to be torch.float32 or both torch.float64, but "
      "got {0} and {1}",
      a.dtype(), b.dtype());
  return elementwiseLayout(
      polar ? makeComplex(a * cos(b), a * sin(b)) : makeComplex(a, b), {a, b});
}

#define OPERANDS "(Tensor self, Tensor other)"

static void addFourOperations(Table &table) {
  table.pointwise(
      "aten.add.{Tensor,Scalar}(Tensor self, Tensor other, Scalar alpha=1)",
      AnyKind, add, Exact);
  table.laidOut("aten.sub.{Tensor,Scalar}|aten.subtract.{Tensor,Scalar}(Tensor "
                "self, Tensor other, Scalar alpha=1)",
                subtract);
  table.laidOut(
      "aten.rsub.{Tensor,Scalar}(Tensor self, Tensor other, Scalar alpha=1)",
      [](Tensor a, Tensor b, Tensor alpha) { return subtract(b, a, alpha); });
  table.pointwise(
      "aten.mul.{Tensor,Scalar}|aten.multiply.{Tensor,Scalar}" OPERANDS,
      AnyKind, [](Tensor a, Tensor b) { return a * b; }, WideScalars);
  table.laidOut("aten.div.{Tensor,Scalar,Tensor_mode,Scalar_mode}(Tensor self, "
                "Tensor other, *, str? rounding_mode=None)",
                divide);
  table.alias("aten.divide", "aten.div");
  table.laidOut("aten.true_divide.{Tensor,Scalar}" OPERANDS,
                [](Tensor a, Tensor b) { return divide(a, b, std::nullopt); });
  table.laidOut("aten.floor_divide.{default,Scalar}" OPERANDS,
                [](Tensor a, Tensor b) { return divide(a, b, "floor"); });
  table.pointwise(
      "aten.fmod.{Tensor,Scalar}" OPERANDS, Reals,
      [](Tensor a, Tensor b) { return checkedDivision(Function::Fmod, a, b); },
      Exact);
  table.pointwise(
      "aten.remainder.{Tensor,Scalar,Scalar_Tensor}" OPERANDS, Reals,
      [](Tensor a, Tensor b) {
        return checkedDivision(Function::Remainder, a, b);
      },
      Exact);
  table.pointwise("aten.addcmul(Tensor self, Tensor tensor1, Tensor tensor2, "
                  "Scalar value=1)",
                  Numbers, [](Tensor x, Tensor a, Tensor b, Tensor value) {
                    return x + scaled(a, value) * b;
                  });
  table.laidOut("aten.addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, "
                "Scalar value=1)",
                addQuotient);
  table.laidOut(
      "aten.lerp.{Tensor,Scalar}(Tensor self, Tensor end, Tensor weight)",
      lerp);
}

static void addPrims(Table &table) {
  auto add = [&](StringRef schema, Function function, Promotion promotion) {
    table.pointwise(
        schema, info(function).accepts,
        [=](Tensor a, Tensor b) { return apply(function, {a, b}); }, promotion);
  };
  add("aten.atan2|aten.arctan2" OPERANDS, Function::Atan2, ToFloat);
  add("aten.copysign.{Tensor,Scalar}" OPERANDS, Function::Copysign, ToFloat);
  add("aten.hypot" OPERANDS, Function::Hypot, Widen);
  add("aten.nextafter" OPERANDS, Function::Nextafter, Exact);
#define BITWISE(NAME, OPERATOR, FUNCTION)                                      \
  add("aten.bitwise_" NAME ".{Tensor,Scalar,Tensor_Scalar,Scalar_Tensor}|"     \
      "aten.__" OPERATOR "__.{Tensor,Scalar}" OPERANDS,                        \
      Function::FUNCTION, Exact)
  BITWISE("and", "and", And);
  BITWISE("or", "or", Or);
  BITWISE("xor", "xor", Xor);
  BITWISE("left_shift", "lshift", ShiftLeft);
  BITWISE("right_shift", "rshift", ShiftRight);
#undef BITWISE
}

void addArithmetic(Table &table) {
  addFourOperations(table);
  addPrims(table);
  table.laidOut("aten.pow.{Tensor_Tensor,Tensor_Scalar,Scalar}(Tensor self, "
                "Tensor exponent)",
                power);
  table.laidOut("aten.float_power.{Tensor_Tensor,Tensor_Scalar,Scalar}(Tensor "
                "self, Tensor exponent)",
                floatPower);
  table.view("aten.float_power_.{Tensor,Scalar}(Tensor self, Tensor exponent)",
             [](Tensor x, Tensor exponent) {
               Tensor result = floatPower(x, exponent);
               require(result.dtype() == x.dtype(),
                       "the base has dtype {0}, but the result requires {1}",
                       x.dtype(), result.dtype());
               return write(x, result, exponent);
             });
  table.laidOut("aten.ldexp.Tensor" OPERANDS, ldexp);
  table.pointwise("aten.gcd|prims.gcd" OPERANDS, Integers, gcd);
  table.pointwise("aten.lcm" OPERANDS, Integers, lcm);
  table.pointwise("aten.logaddexp" OPERANDS, Inexact,
                  [](Tensor a, Tensor b) { return logAddExp(a, b, 1); });
  table.pointwise("aten.logaddexp2" OPERANDS, Floats, [](Tensor a, Tensor b) {
    return logAddExp(a, b, std::numbers::ln2);
  });
  table.pointwise(
      "aten.xlogy.{Tensor,Scalar_Self,Scalar_Other}|aten.special_xlogy.{"
      "default,self_scalar,other_scalar}" OPERANDS,
      Floats, [](Tensor x, Tensor y) { return timesLogarithm(x, y, log(y)); },
      ToFloat);
  table.pointwise(
      "aten.special_xlog1py.{default,self_scalar,other_scalar}" OPERANDS,
      Floats, [](Tensor x, Tensor y) { return timesLogarithm(x, y, log1p(y)); },
      ToFloat);
  table.laidOut(
      "aten.complex(Tensor real, Tensor imag)",
      [](Tensor a, Tensor b) { return fromParts(a, b, /*polar=*/false); });
  table.laidOut("aten.polar(Tensor abs, Tensor angle)", [](Tensor a, Tensor b) {
    return fromParts(a, b, /*polar=*/true);
  });
}

} // namespace thunderc::importer
