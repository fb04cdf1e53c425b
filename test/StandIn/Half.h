//===- Half.h - The 16-bit float formats ------------------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_HALF_H
#define THUNDERC_STANDIN_HALF_H

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace standin {

template <int FractionBits>
struct Format16 {
  static constexpr int minExponent = 2 - (1 << (14 - FractionBits));
  static constexpr unsigned infinity = 0x7fff >> FractionBits << FractionBits;

  static double powerOfTwo(int exponent) {
    return std::bit_cast<double>(uint64_t(exponent + 1023) << 52);
  }

  static double widen(uint16_t bits) {
    unsigned magnitude = bits & 0x7fff;
    // The implicit one of a normal number stays in `digits`.
    unsigned binade = std::max(magnitude >> FractionBits, 1u) - 1;
    int digits = magnitude - (binade << FractionBits);
    double value =
        magnitude < infinity
            ? digits * powerOfTwo(int(binade) + minExponent - FractionBits)
        : magnitude == infinity ? INFINITY
                                : NAN;
    return bits >> 15 ? -value : value;
  }

  /// Rounds in the current mode.
  static uint16_t narrow(double value) {
    if (std::isnan(value))
      return 0x7fff;
    unsigned sign = std::signbit(value) << 15;
    if (std::isinf(value))
      return sign | infinity;
    int exponent = std::max(
        int(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023, minExponent);
    double digits = std::nearbyint(value * powerOfTwo(FractionBits - exponent));
    unsigned magnitude =
        ((exponent - minExponent) << FractionBits) + int(std::fabs(digits));
    if (magnitude < infinity)
      return sign | magnitude;
    bool roundsInward = std::nearbyint(std::copysign(0.75, value)) == 0;
    return sign | (infinity - roundsInward);
  }
};

using Half = Format16<10>;
using BFloat = Format16<7>;

} // namespace standin

#endif // THUNDERC_STANDIN_HALF_H
