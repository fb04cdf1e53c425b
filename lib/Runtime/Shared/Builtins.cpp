//===- Builtins.cpp - What LLVM expects of a compiler's support library ---===//
//
// LLVM calls these where the CPU has no instruction. A library cannot rely on
// libgcc for them: older ones lack some.
//
//===----------------------------------------------------------------------===//

#include <algorithm>
#include <bit>
#include <cstdint>

/// Rounds to nearest, ties to even, in a 16-bit format with that many bits of
/// fraction. Every float is a double, so this serves both.
static uint16_t narrow(double value, int fractionBits) {
  constexpr uint64_t implicitOne = uint64_t(1) << 52;
  const int bias = (1 << (14 - fractionBits)) - 1;
  const uint64_t infinity = 0x7fff >> fractionBits << fractionBits;

  auto bits = std::bit_cast<uint64_t>(value);
  uint64_t sign = bits >> 48 & 0x8000, fraction = bits & (implicitOne - 1);
  int shift = 52 - fractionBits;
  if (__builtin_isnan(value))
    return sign | infinity | 1 << (fractionBits - 1) | fraction >> shift;

  // A denormal has the exponent of the smallest normal, and fewer digits.
  int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + bias;
  shift += std::max(1 - exponent, 0);
  if (shift > 53)
    return sign;
  uint64_t digits = implicitOne | fraction;
  digits += (uint64_t(1) << (shift - 1)) - 1 + (digits >> shift & 1);
  // The leading one, and any carry from rounding, add to the exponent.
  uint64_t magnitude =
      (uint64_t(std::max(exponent, 1) - 1) << fractionBits) + (digits >> shift);
  return sign | std::min(magnitude, infinity);
}

template <typename Float>
static Float power(Float base, int exponent) {
  Float result = 1;
  for (int left = exponent; left != 0; left /= 2, base *= base)
    if (left & 1)
      result *= base;
  return exponent < 0 ? 1 / result : result;
}

// NOLINTBEGIN(*-reserved-identifier)
extern "C" {
_Float16 __truncdfhf2(double value) {
  return std::bit_cast<_Float16>(narrow(value, 10));
}
_Float16 __truncsfhf2(float value) { return __truncdfhf2(value); }

__bf16 __truncdfbf2(double value) {
  return std::bit_cast<__bf16>(narrow(value, 7));
}
__bf16 __truncsfbf2(float value) { return __truncdfbf2(value); }

float __extendhfsf2(_Float16 value) {
  uint32_t bits = std::bit_cast<uint16_t>(value), magnitude = bits & 0x7fff;
  uint32_t wide = (magnitude << 13) + ((127 - 15) << 23);
  if (magnitude >= 0x7c00)
    wide |= 0x7f800000;
  else if (magnitude < 0x400)
    wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(wide | (bits & 0x8000) << 16);
}
double __extendhfdf2(_Float16 value) { return __extendhfsf2(value); }

float __powisf2(float base, int exponent) { return power(base, exponent); }
double __powidf2(double base, int exponent) { return power(base, exponent); }
}
// NOLINTEND(*-reserved-identifier)
