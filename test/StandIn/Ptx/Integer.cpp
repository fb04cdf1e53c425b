//===- Integer.cpp - Integer and bit instructions -------------------------===//

#include "Ptx/Statement.h"

#include <algorithm>
#include <limits>

using namespace standin;
using Handler = Instruction::Handler;

template <typename T>
static constexpr unsigned widthOf = sizeof(T) * 8;
template <typename T>
using Product =
    std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;

static uint64_t lowBits(unsigned count) {
  return count >= 64 ? ~uint64_t(0) : (uint64_t(1) << count) - 1;
}

/// The low bits of these do not depend on the high ones, and a reader drops
/// what it has no use for, so one handler serves every type.
template <unsigned Arity, typename Lambda>
static auto anyWidth(Lambda lambda) {
  return [=](Statement &s) {
    s.takeType();
    s.emit(uniform<uint64_t, Arity>(lambda));
  };
}

template <unsigned Arity, typename Lambda>
static Handler forType(Type type, Lambda lambda) {
  return withInteger(type,
                     [&]<typename T>(T) { return uniform<T, Arity>(lambda); });
}

template <unsigned Arity, typename Lambda>
static auto typed(Lambda lambda) {
  return [=](Statement &s) { s.emit(forType<Arity>(s.takeType(), lambda)); };
}

template <typename Lambda>
static auto extreme(Lambda pick) {
  return [=](Statement &s) {
    if (!s.take("relu"))
      return typed<2>(pick)(s);
    s.requireTarget(90);
    return typed<2>([](auto a, auto b) {
      return std::max<decltype(a)>(Lambda()(a, b), 0);
    })(s);
  };
}

/// Emits a + b or a - b, with the carry coming in or going out if asked for.
static void emitSum(Statement &s, Type type, Register a, Register b,
                    bool subtracts, bool usesCarry) {
  bool setsCarry = s.take("cc");
  if (!setsCarry && !usesCarry) {
    s.emit(subtracts ? uniform<uint64_t, 2>(std::minus())
                     : uniform<uint64_t, 2>(std::plus()),
           {s[0], a, b});
    return;
  }
  Register carry = usesCarry ? Carry : s.constant(0);
  Register sum =
      s.compute(subtracts ? uniform<uint64_t, 3>([](auto x, auto y, auto c) {
                  return x - y - c;
                })
                          : uniform<uint64_t, 3>([](auto x, auto y, auto c) {
                              return x + y + c;
                            }),
                {a, b, carry});
  if (setsCarry) {
    type.kind = Type::Unsigned;
    s.emit(subtracts
               ? forType<3>(type, [](auto x, auto y,
                                     auto c) { return c ? x <= y : x < y; })
               : forType<3>(type,
                            [](auto x, auto total, auto c) {
                              return c ? total <= x : total < x;
                            }),
           {Carry, a, subtracts ? b : sum, carry});
  }
  s.emit(copy(), {s[0], sum});
}

static auto sum(bool subtracts, bool usesCarry) {
  return [=](Statement &s) {
    emitSum(s, s.takeType(), s[1], s[2], subtracts, usesCarry);
  };
}

static Handler product(Statement &s, Type type) {
  if (s.take("lo"))
    return uniform<uint64_t, 2>(std::multiplies());
  if (s.take("wide"))
    return forType<2>(type,
                      [](auto a, auto b) { return uint64_t(a) * uint64_t(b); });
  if (s.take("hi"))
    return forType<2>(type, []<typename T>(T a, T b) {
      return T(Product<T>(a) * b >> widthOf<T>);
    });
  s.unsupported();
}

static auto multiplyAdd(bool usesCarry) {
  return [=](Statement &s) {
    Type type = s.takeType();
    emitSum(s, type, s.compute(product(s, type), {s[1], s[2]}), s[3], false,
            usesCarry);
  };
}

/// A GPU does not trap here, and its result is unspecified.
template <bool IsRemainder>
static constexpr auto divide = []<typename T>(T a, T b) -> T {
  if (b == 0)
    return -1;
  if (std::is_signed_v<T> && b == T(-1))
    return IsRemainder ? 0 : -uint64_t(a);
  return IsRemainder ? a % b : a / b;
};

/// For those whose last inputs are 32 bits wide whatever the type.
template <typename... Counts, typename Lambda>
static Handler counted(Type type, Lambda lambda) {
  return withInteger(
      type, [&]<typename T>(T) { return lanewise<T, Counts...>(lambda); });
}

static constexpr auto shiftRight = []<typename T>(T a, uint32_t count) -> T {
  return count < widthOf<T> ? a >> count : a < 0 ? -1 : 0;
};

static constexpr auto extract = []<typename T>(T a, uint8_t position,
                                               uint8_t length) -> T {
  uint64_t field = shiftRight(a, position) & lowBits(length);
  bool isNegative =
      std::is_signed_v<T> && length && shiftRight(a, position + length - 1) & 1;
  return isNegative ? field | ~lowBits(length) : field;
};

Handler standin::extractBits() {
  return lanewise<uint64_t, uint8_t, uint8_t>(extract);
}

Handler standin::insertBits() {
  return lanewise<uint64_t, uint64_t, uint8_t, uint8_t>(
      [](auto field, auto base, auto position, auto length) {
        if (position >= 64)
          return base;
        uint64_t mask = lowBits(length) << position;
        return (base & ~mask) | (field << position & mask);
      });
}

static void decodeFunnelShift(Statement &s) {
  s.takeType();
  bool wraps = s.takeOneOf({"clamp", "wrap"}) == 1;
  Register count = s.compute(
      wraps ? lanewise<uint32_t>([](auto n) { return n & 31; })
            : lanewise<uint32_t>([](auto n) { return std::min(n, 32u); }),
      {s[3]});
  if (s.takeOneOf({"r", "l"}) == 1)
    count =
        s.compute(uniform<uint64_t, 2>(std::minus()), {s.constant(32), count});
  s.emit(uniform<uint32_t, 3>([](uint64_t low, uint64_t high, auto n) {
           return (high << 32 | low) >> (n & 63);
         }),
         {s[0], s[1], s[2], count});
}

static constexpr auto permute = [](uint64_t low, uint64_t high,
                                   uint32_t selectors) {
  uint32_t result = 0;
  for (unsigned index = 0; index < 4; ++index, selectors >>= 4) {
    auto byte = static_cast<int8_t>((high << 32 | low) >> (selectors & 7) * 8);
    result |= uint32_t(uint8_t(selectors & 8 ? byte >> 7 : byte)) << index * 8;
  }
  return result;
};

/// Bit 4a + 2b + c of the table is the result for the bits a, b and c.
static constexpr auto lookUpBits = [](auto a, auto b, auto c, auto table) {
  uint64_t result = 0;
  for (unsigned row = 0; row < 8; ++row)
    result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) &
              -(table >> row & 1);
  return result;
};

template <typename A, typename B>
static Handler dotOfBytes() {
  return uniform<uint32_t, 3>([](auto a, auto b, auto sum) {
    for (unsigned shift = 0; shift < 32; shift += 8)
      sum += A(a >> shift) * B(b >> shift);
    return sum;
  });
}

static void decodeDotOfBytes(Statement &s) {
  const Handler handlers[2][2] = {
      {dotOfBytes<uint8_t, uint8_t>(), dotOfBytes<uint8_t, int8_t>()},
      {dotOfBytes<int8_t, uint8_t>(), dotOfBytes<int8_t, int8_t>()}};
  Type a = s.takeType(), b = s.takeType();
  s.emit(handlers[a.kind == Type::Signed][b.kind == Type::Signed]);
}

static void decodeFindBit(Statement &s) {
  Type type = s.takeType();
  Register position = s.compute(
      forType<1>(type,
                 [](auto a) {
                   return int(std::bit_width(uint64_t(a < 0 ? ~a : a))) - 1;
                 }),
      {s[1]});
  s.emit(s.take("shiftamt") ? uniform<int, 2>([](int found, int top) {
           return found < 0 ? found : top - found;
         })
                            : copy(),
         {s[0], position, s.constant(type.bits - 1)});
}

static void decodeComparison(Statement &s) {
  Type type = s.takeType();
  const Handler handlers[] = {forType<2>(type, std::equal_to()),
                              forType<2>(type, std::not_equal_to()),
                              forType<2>(type, std::less()),
                              forType<2>(type, std::less_equal()),
                              forType<2>(type, std::greater()),
                              forType<2>(type, std::greater_equal())};
  auto index = s.takeOneOf({"eq", "ne", "lt", "le", "gt", "ge"});
  s.emit(index ? handlers[*index] : nullptr);
}

const Decoders &standin::integerDecoders() {
  static const auto &decoders = *new Decoders{
      {"add", sum(false, false)},
      {"addc", sum(false, true)},
      {"sub", sum(true, false)},
      {"subc", sum(true, true)},
      {"mul", [](Statement &s) { s.emit(product(s, s.takeType())); }},
      {"mad", multiplyAdd(false)},
      {"madc", multiplyAdd(true)},
      {"div", typed<2>(divide<false>)},
      {"rem", typed<2>(divide<true>)},
      {"neg", anyWidth<1>(std::negate())},
      {"abs", typed<1>([](auto a) { return a < 0 ? -uint64_t(a) : a; })},
      {"min", extreme([](auto a, auto b) { return std::min(a, b); })},
      {"max", extreme([](auto a, auto b) { return std::max(a, b); })},
      {"sad", typed<3>([](auto a, auto b, auto c) {
         return uint64_t(std::max(a, b)) - std::min(a, b) + c;
       })},
      {"and", anyWidth<2>(std::bit_and())},
      {"or", anyWidth<2>(std::bit_or())},
      {"xor", anyWidth<2>(std::bit_xor())},
      {"not", anyWidth<1>(std::bit_not())},
      {"lop3", anyWidth<4>(lookUpBits)},
      {"dp4a", decodeDotOfBytes},
      {"shl", anyWidth<2>([](auto a, uint32_t count) {
         return count < 64 ? a << count : 0;
       })},
      {"shr",
       [](Statement &s) {
         s.emit(counted<uint32_t>(s.takeType(), shiftRight));
       }},
      {"shf", decodeFunnelShift},
      {"bfe",
       [](Statement &s) {
         s.emit(counted<uint8_t, uint8_t>(s.takeType(), extract));
       }},
      {"bfi",
       [](Statement &s) {
         s.takeType();
         s.emit(insertBits());
       }},
      {"prmt", anyWidth<3>([](uint32_t a, uint32_t b, uint32_t c) {
         return permute(a, b, c);
       })},
      {"popc", typed<1>([](auto a) { return std::popcount(uint64_t(a)); })},
      {"clz", typed<1>([]<typename T>(T a) {
         return widthOf<T> - std::bit_width(uint64_t(a));
       })},
      {"brev", typed<1>([]<typename T>(T a) {
         return __builtin_bitreverse64(a) >> (64 - widthOf<T>);
       })},
      {"bfind", decodeFindBit},
      {"setp", decodeComparison},
  };
  return decoders;
}
