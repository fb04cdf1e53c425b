//===- Unary.cpp - ATen's elementwise operators of one tensor -------------===//

#include "Table/Table.h"

#include <cmath>
#include <numbers>

namespace thunderc::importer {

using Limits = std::numeric_limits<double>;

static Tensor roundDecimals(Tensor x, int64_t decimals) {
  double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  return decimals < 0 ? round(x / scale) * scale : round(x * scale) / scale;
}

static Tensor isInfinite(Tensor x) {
  if (x.is(Complexes))
    return isInfinite(real(x)) | isInfinite(imag(x));
  return x.is(Floats) ? abs(x) == infinity
                      : full(x.shape(), false, DType::Bool);
}

static Tensor nanToNum(Tensor x, std::optional<double> nan,
                       std::optional<double> high, std::optional<double> low) {
  if (x.is(Complexes))
    return makeComplex(nanToNum(real(x), nan, high, low),
                       nanToNum(imag(x), nan, high, low));
  if (x.is(Bits))
    return x;
  double largest = largestFloat(x.dtype());
  return where(isnan(x), nan.value_or(0),
               where(isfinite(x), x,
                     where(x > 0, fullLike(x, high.value_or(largest)),
                           low.value_or(-largest))));
}

static Tensor angle(Tensor x) {
  if (x.is(Complexes))
    return apply(Function::Atan2, {imag(x), real(x)});
  return where(isnan(x), x, where(x < 0, fullLike(x, std::numbers::pi), 0));
}

static Tensors frexp(Tensor x) {
  constexpr int fractionBits = Limits::digits - 1, exponentOfHalf = 1022;
  constexpr int64_t exponentMask = int64_t{0x7ff} << fractionBits;
  Tensor wide = x.to(DType::F64), subnormal = abs(wide) < Limits::min();
  Tensor bits =
      builder().bitcast(where(subnormal, wide * 0x1p64, wide), DType::I64);
  Tensor exponent = ((bits & exponentMask) >> fractionBits) - exponentOfHalf -
                    where(subnormal, 64, 0);
  Tensor mantissa = builder().bitcast(
      (bits & ~exponentMask) | int64_t{exponentOfHalf} << fractionBits,
      DType::F64);
  Tensor ordinary = isfinite(x) & (x != 0);
  return {where(ordinary, mantissa.to(x.dtype()), x),
          where(ordinary, exponent, 0).to(DType::I32)};
}

/// The operators that are one prim.
static void addPrims(Table &table) {
  using enum Function;
  constexpr std::pair<llvm::StringLiteral, Function> rows[] = {
      {"aten.abs|aten.absolute(Tensor self)", Abs},
      {"aten.neg|aten.negative(Tensor self)", Neg},
      {"aten.sgn(Tensor self)", Sign},
      {"aten.signbit(Tensor self)", Signbit},
      {"aten.isfinite(Tensor self)", IsFinite},
      {"aten.bitwise_not(Tensor self)", Not},
      {"aten.ceil(Tensor self)", Ceil},
      {"aten.floor(Tensor self)", Floor},
      {"aten.round(Tensor self)", Round},
      {"aten.trunc|aten.fix(Tensor self)", Trunc},
      {"aten.reciprocal(Tensor self)", Reciprocal},
      {"aten.sqrt(Tensor self)", Sqrt},
      {"aten.rsqrt(Tensor self)", Rsqrt},
      {"aten.exp(Tensor self)", Exp},
      {"aten.exp2|aten.special_exp2(Tensor self)", Exp2},
      {"aten.expm1|aten.special_expm1(Tensor self)", Expm1},
      {"aten.log(Tensor self)", Log},
      {"aten.log2(Tensor self)", Log2},
      {"aten.log10(Tensor self)", Log10},
      {"aten.log1p|aten.special_log1p(Tensor self)", Log1p},
      {"aten.sin(Tensor self)", Sin},
      {"aten.cos(Tensor self)", Cos},
      {"aten.tan(Tensor self)", Tan},
      {"aten.asin|aten.arcsin(Tensor self)", Asin},
      {"aten.acos|aten.arccos(Tensor self)", Acos},
      {"aten.atan|aten.arctan(Tensor self)", Atan},
      {"aten.sinh(Tensor self)", Sinh},
      {"aten.cosh(Tensor self)", Cosh},
      {"aten.tanh(Tensor self)", Tanh},
      {"aten.asinh|aten.arcsinh(Tensor self)", Asinh},
      {"aten.acosh|aten.arccosh(Tensor self)", Acosh},
      {"aten.atanh|aten.arctanh(Tensor self)", Atanh},
      {"aten.erf|aten.special_erf(Tensor self)", Erf},
      {"aten.erfc|aten.special_erfc(Tensor self)", Erfc},
      {"aten.lgamma|aten.special_gammaln(Tensor self)", Lgamma},
  };
  for (auto [schema, function] : rows)
    table.pointwise(
        schema, info(function).accepts,
        [function](Tensor x) { return apply(function, x); },
        info(function).accepts & Bits ? Promotion::Exact : Promotion::ToFloat);
}

void addUnary(Table &table) {
  using enum Promotion;
  using std::numbers::pi;
  addPrims(table);
  table.view("aten.positive(Tensor self)", [](Tensor x) {
    requireKind(x.dtype(), Numbers);
    return x;
  });
  table.pointwise(
      "aten.sign(Tensor self)", Ordered, [](Tensor x) { return sign(x); },
      Exact);
  table.laidOut("aten.square(Tensor self)",
                [](Tensor x) { return call("aten.pow", {x, 2}); });
  table.pointwise("aten.frac(Tensor self)", Floats,
                  [](Tensor x) { return x - trunc(x); });
  table.pointwise(
      "aten.round.decimals|aten.special_round(Tensor self, *, int decimals=0)",
      Floats, roundDecimals);
  table.pointwise(
      "aten.deg2rad(Tensor self)", Floats,
      [](Tensor x) { return x * (pi / 180); }, ToFloat);
  table.pointwise(
      "aten.rad2deg(Tensor self)", Floats,
      [](Tensor x) { return x * (180 / pi); }, ToFloat);
  table.pointwise("aten.angle(Tensor self)", Inexact, angle, ToFloat);
  table.laidOut(
      "aten.conj_physical|aten._conj_physical|prims.conj_physical(Tensor self)",
      [](Tensor x) { return x.is(Complexes) ? layoutLike(conj(x), x) : x; });
  table.pointwise("aten.frexp.Tensor|prims.frexp(Tensor self)", Floats, frexp);
  table.pointwise("aten.nan_to_num(Tensor self, float? nan=None, float? "
                  "posinf=None, float? neginf=None)",
                  AnyKind, nanToNum, Exact);

  table.pointwise(
      "aten.logical_not(Tensor self)", AnyKind,
      [](Tensor x) { return ~x.to(DType::Bool); }, Exact);
  table.pointwise("aten.isnan(Tensor self)", AnyKind, isnan, Exact);
  table.pointwise("aten.isinf(Tensor self)", AnyKind, isInfinite, Exact);
  table.pointwise(
      "aten.isposinf(Tensor self)", Ordered,
      [](Tensor x) { return x == infinity; }, Exact);
  table.pointwise(
      "aten.isneginf(Tensor self)", Ordered,
      [](Tensor x) { return x == -infinity; }, Exact);
  table.pointwise(
      "aten.isreal(Tensor self)", AnyKind,
      [](Tensor x) { return x.is(Complexes) ? imag(x) == 0 : Tensor(true); },
      Exact);
}

} // namespace thunderc::importer
