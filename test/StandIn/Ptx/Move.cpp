//===- Move.cpp - Moves and conversions -----------------------------------===//

#include "Ptx/Float.h"

#include <cmath>
#include <limits>

using namespace standin;
using Handler = Instruction::Handler;

Handler standin::copy() { return lanewise<uint64_t>(std::identity()); }

static void decodeMove(Statement &s) {
  unsigned bits = s.takeType().bits;
  const auto &targets = s.operand(0).registers,
             &sources = s.operand(1).registers;
  Register whole = sources[0];
  for (unsigned index = 1, width = bits / sources.size();
       index < sources.size(); ++index)
    whole =
        s.compute(insertBits(), {sources[index], whole,
                                 s.constant(index * width), s.constant(width)});
  if (targets.size() == 1)
    s.emit(copy(), {targets[0], whole});
  else
    for (unsigned index = 0, width = bits / targets.size();
         index < targets.size(); ++index)
      s.emit(extractBits(), {targets[index], whole, s.constant(index * width),
                             s.constant(width)});
}

static void decodeSelect(Statement &s) {
  s.takeType();
  s.emit(lanewise<uint64_t, uint64_t, bool>(
      [](auto a, auto b, bool takesA) { return takesA ? a : b; }));
}

template <typename To, typename From>
static To saturate(From value) {
  using Limits = std::numeric_limits<To>;
  return value <= From(Limits::min())   ? Limits::min()
         : value >= From(Limits::max()) ? Limits::max()
                                        : To(value);
}

static void convertInteger(Statement &s, Type to, Type from) {
  bool saturates = s.take("sat");
  s.emit(withInteger(from, [&]<typename From>(From) {
    return withInteger(to, [&]<typename To>(To) {
      return saturates
                 ? lanewise<From>([](__int128 a) { return saturate<To>(a); })
                 : lanewise<From>([](From a) { return To(a); });
    });
  }));
}

/// Converts to what FloatMode::write takes.
template <typename From>
static Handler toFloat(Type to) {
  // The usual sequence for uint64_t is right only when rounding to nearest.
  using Exact = std::conditional_t<std::is_same_v<From, uint64_t>,
                                   volatile long double, From>;
  return to.bits == 32 ? lanewise<From>([](From a) {
    Exact exact = a;
    return float(exact);
  })
                       : lanewise<From>([](From a) {
                           Exact exact = a;
                           return double(exact);
                         });
}

static Register roundToIntegral(Statement &s, Type type, Register value) {
  const Handler handlers[] = {
      forFloat<1>(type, [](auto a) { return std::nearbyint(a); }),
      forFloat<1>(type, [](auto a) { return std::trunc(a); }),
      forFloat<1>(type, [](auto a) { return std::floor(a); }),
      forFloat<1>(type, [](auto a) { return std::ceil(a); })};
  auto index = s.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  return index ? s.compute(handlers[*index], {value}) : value;
}

/// Rounds to nearest, with ties away from zero.
static void convertToTF32(Statement &s) {
  s.requireTarget(80);
  if (!s.take("rna") || !s.take("f32"))
    s.unsupported();
  s.emit(lanewise<uint32_t>([](uint32_t bits) {
    return std::isnan(fromBits<float>(bits)) ? 0x7fffe000
                                             : (bits + 0x1000) & ~0x1fffu;
  }));
}

static void decodeConversion(Statement &s) {
  if (s.take("tf32"))
    return convertToTF32(s);
  Type to = s.takeType(), from = s.takeType();
  if (!to.isFloat() && !from.isFloat())
    return convertInteger(s, to, from);
  FloatMode mode(s);
  // The last operand goes to the first element of a pair.
  for (unsigned element = 0; element < to.count; ++element) {
    Register value = s[to.count - element];
    if (from.isFloat())
      value = roundToIntegral(s, from, mode.read(from, value));
    if (to.isFloat()) {
      Handler convert =
          !from.isFloat()
              ? withInteger(from, [&]<typename T>(T) { return toFloat<T>(to); })
          : from.bits == 32 ? toFloat<float>(to)
                            : toFloat<double>(to);
      mode.write(to, s[0], s.compute(convert, {value}, mode.rounding), element);
      continue;
    }
    if (from.bits == 32)
      value = s.compute(toFloat<float>({Type::Float, 64}), {value});
    uint64_t ofNaN =
        from.bits == 64 || to.bits == 64 ? uint64_t(1) << (to.bits - 1) : 0;
    s.emit(withInteger(to,
                       []<typename T>(T) {
                         return lanewise<double, T>([](double a, T ifNaN) {
                           return std::isnan(a) ? ifNaN : saturate<T>(a);
                         });
                       }),
           {s[0], value, s.constant(ofNaN)});
  }
}

const Decoders &standin::moveDecoders() {
  static const auto &decoders = *new Decoders{
      {"mov", decodeMove}, {"selp", decodeSelect}, {"cvt", decodeConversion}};
  return decoders;
}
