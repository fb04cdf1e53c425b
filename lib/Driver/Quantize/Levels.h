//===- Levels.h - Scalar formulas for codes and scales ----------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_LEVELS_H
#define THUNDERC_DRIVER_QUANTIZE_LEVELS_H

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace thunderc {

/// Clips and rounds an Eigen array of floats to the values that codes can have.
auto toLevels(const auto &scaled, int bits) {
  // Adding and subtracting this rounds to a whole number, on any x86.
  constexpr float rounder = 0x1.8p23F;
  float highest = bits == 4 ? 7 : 127, lowest = bits == 4 ? -8 : -127;
  return (scaled.max(lowest).min(highest) + rounder) - rounder;
}

/// Rounds away from zero, so that the largest value still has a level.
inline uint16_t toBF16(float scale) {
  return (std::bit_cast<uint32_t>(scale) + 0xffff) >> 16;
}

inline float fromBF16(uint16_t scale) {
  return std::bit_cast<float>(uint32_t{scale} << 16);
}

/// 0 where the inverse could overflow.
inline float inverseOf(float scale) {
  return std::abs(scale) < std::numeric_limits<float>::min() ? 0 : 1 / scale;
}

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_LEVELS_H
