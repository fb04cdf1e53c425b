//===- Float.cpp - Float instructions -------------------------------------===//

#include "Ptx/Float.h"
#include "Half.h"

#include <cfenv>

using namespace standin;
using Handler = Instruction::Handler;

FloatMode::FloatMode(Statement &statement) : s(statement) {
  constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  rounding = modes[s.takeOneOf({"rn", "rz", "rm", "rp"}).value_or(0)];
  flushes = s.take("ftz");
  saturates = s.take("sat");
}

Register FloatMode::flush(Type type, Register value) {
  if (!flushes)
    return value;
  uint64_t smallest =
      type.bits == 32 ? toBits(0x1p-126f)
      : type.bits == 64
          ? toBits(0x1p-1022)
          : toBits(type.kind == Type::BFloat ? 0x1p-126 : 0x1p-14);
  return s.compute(forFloat<2>(type,
                               [](auto a, auto limit) {
                                 return std::fabs(a) < limit ? a * 0 : a;
                               }),
                   {value, s.constant(smallest)});
}

Register FloatMode::read(Type type, Register operand, unsigned element) {
  if (element)
    operand =
        s.compute(extractBits(), {operand, s.constant(16), s.constant(16)});
  if (type.bits == 16)
    operand = s.compute(
        type.kind == Type::BFloat
            ? lanewise<uint16_t>([](auto a) { return BFloat::widen(a); })
            : lanewise<uint16_t>([](auto a) { return Half::widen(a); }),
        {operand});
  return flush(type, operand);
}

void FloatMode::write(Type type, Register target, Register value,
                      unsigned element) {
  value = flush(type, value);
  if (saturates)
    value = s.compute(forFloat<1>(type,
                                  []<typename T>(T a) {
                                    return a > 0 ? std::min(a, T(1)) : 0;
                                  }),
                      {value});
  if (type.bits == 16)
    value = s.compute(
        type.kind == Type::BFloat
            ? lanewise<double>([](auto a) { return BFloat::narrow(a); })
            : lanewise<double>([](auto a) { return Half::narrow(a); }),
        {value}, rounding);
  if (element)
    s.emit(insertBits(),
           {target, value, firstElement, s.constant(16), s.constant(16)});
  else if (type.count == 2)
    firstElement = value;
  else
    // `value` is the result of the last instruction.
    s.kernel.code.back().operands[0] = target;
}

template <unsigned Arity, typename Lambda>
static void emitArithmetic(Statement &s, Type type, Lambda lambda) {
  FloatMode mode(s);
  for (unsigned element = 0; element < type.count; ++element) {
    std::vector<Register> inputs;
    for (unsigned index = 1; index <= Arity; ++index)
      inputs.push_back(mode.read(type, s[index], element));
    mode.write(type, s[0],
               s.compute(forFloat<Arity>(type, lambda), inputs, mode.rounding),
               element);
  }
}

template <unsigned Arity, typename Lambda>
static auto arithmetic(Lambda lambda) {
  return [=](Statement &s) { emitArithmetic<Arity>(s, s.takeType(), lambda); };
}

/// An approximation is as good as the host's, except that the quick ones for
/// f64 have only their upper word, which is all that PTX gives.
template <typename Lambda>
static auto approximable(Lambda lambda) {
  return [=](Statement &s) {
    Type type = s.takeType();
    if (s.take("approx") && type.bits == 64 && FloatMode(s).flushes) {
      s.emit(lanewise<uint64_t>([](uint64_t bits) {
        constexpr uint64_t upper = ~uint64_t(0) << 32;
        auto flush = [](double a) {
          return std::isnormal(a) || std::isinf(a) ? a : a * 0;
        };
        return toBits(flush(Lambda()(flush(fromBits<double>(bits & upper))))) &
               upper;
      }));
      return;
    }
    emitArithmetic<1>(s, type, lambda);
  };
}

static void decodeDivision(Statement &s) {
  Type type = s.takeType();
  if (s.takeOneOf({"full", "approx"}) == 1)
    emitArithmetic<2>(s, type, [](auto a, auto b) {
      return std::fabs(b) > 0x1p126f ? a * (0 / b) : a / b;
    });
  else
    emitArithmetic<2>(s, type, std::divides());
}

template <bool IsMax>
static void decodeExtremum(Statement &s) {
  static constexpr auto ofNumbers = [](auto a, auto b) {
    bool isLess = a < b || (a == b && std::signbit(a));
    return std::isnan(b) || (!std::isnan(a) && isLess != IsMax) ? a : b;
  };
  Type type = s.takeType();
  if (s.take("NaN"))
    emitArithmetic<2>(s, type, [](auto a, auto b) {
      return std::isunordered(a, b) ? a + b : ofNumbers(a, b);
    });
  else
    emitArithmetic<2>(s, type, ofNumbers);
}

static void decodeCopySign(Statement &s) {
  uint64_t sign = uint64_t(1) << (s.takeType().bits - 1);
  s.emit(uniform<uint64_t, 3>([](auto from, auto to, auto mask) {
           return (from & mask) | (to & ~mask);
         }),
         {s[0], s[1], s[2], s.constant(sign)});
}

static void decodeComparison(Statement &s) {
  // A comparison is the set of outcomes for which it holds.
  enum { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
  auto index = s.takeOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                            "ltu", "equ", "leu", "gtu", "neu", "geu"});
  Type type = s.takeType();
  FloatMode mode(s);
  if (!index || s.operand(0).registers.size() != type.count)
    s.unsupported();
  Handler compare = forFloat<2>(type, [](auto a, auto b) {
    return a < b ? Less : a == b ? Equal : a > b ? Greater : Unordered;
  });
  for (unsigned element = 0; element < type.count; ++element) {
    Register outcome = s.compute(compare, {mode.read(type, s[1], element),
                                           mode.read(type, s[2], element)});
    s.emit(uniform<uint64_t, 2>([](auto a, auto b) { return (a & b) != 0; }),
           {s.operand(0).registers[element], outcome, s.constant(*index + 1)});
  }
}

static void decodeTest(Statement &s) {
  Type type = s.takeType();
  const Handler handlers[] = {
      forFloat<1>(type, [](auto a) { return std::isfinite(a); }),
      forFloat<1>(type, [](auto a) { return std::isinf(a); }),
      forFloat<1>(type, [](auto a) { return !std::isnan(a); }),
      forFloat<1>(type, [](auto a) { return std::isnan(a); })};
  auto index = s.takeOneOf({"finite", "infinite", "number", "notanumber"});
  s.emit(index ? handlers[*index] : nullptr);
}

const Decoders &standin::floatDecoders() {
  static const auto &decoders = *new Decoders{
      {"add", arithmetic<2>(std::plus())},
      {"sub", arithmetic<2>(std::minus())},
      {"mul", arithmetic<2>(std::multiplies())},
      {"fma",
       arithmetic<3>([](auto a, auto b, auto c) { return std::fma(a, b, c); })},
      {"div", decodeDivision},
      {"neg", arithmetic<1>(std::negate())},
      {"abs", arithmetic<1>([](auto a) { return std::fabs(a); })},
      {"min", decodeExtremum<false>},
      {"max", decodeExtremum<true>},
      {"copysign", decodeCopySign},
      {"rcp", approximable([](auto a) { return 1 / a; })},
      {"sqrt", approximable([](auto a) { return std::sqrt(a); })},
      {"rsqrt", approximable([]<typename T>(T a) {
         return T(1 / std::sqrt(double(a)));
       })},
      {"ex2", approximable([](auto a) { return std::exp2(a); })},
      {"lg2", approximable([](auto a) { return std::log2(a); })},
      {"sin", approximable([](auto a) { return std::sin(a); })},
      {"cos", approximable([](auto a) { return std::cos(a); })},
      {"tanh", approximable([](auto a) { return std::tanh(a); })},
      {"setp", decodeComparison},
      {"testp", decodeTest},
  };
  return decoders;
}
