//===- Float8.cpp - 8-bit floats held in f32 ------------------------------===//

#include "Element/Float8.h"
#include "Element/Half.h"

using namespace thunderc;

static constexpr int nanBits = 0x7f;

Lanes thunderc::widenFloat8(Lanes bits, DType dtype) {
  // An e5m2 is the high byte of an f16. An e4m3 fits below that one's highest
  // bit of exponent, and has no infinity.
  Lanes wide = bits.resize(16, /*isSigned=*/true);
  if (dtype == DType::F8E5M2)
    return widenHalf(wide << 8, DType::F16);
  Lanes moved = (wide << 7) & 0xbf80;
  return widenHalf(
             select(isEqual(wide & nanBits, nanBits), moved | 0x4000, moved),
             DType::F16) *
         256;
}

Lanes thunderc::narrowFloat8(Lanes x, DType dtype) {
  bool isE5m2 = dtype == DType::F8E5M2;
  int fraction = isE5m2 ? 2 : 3, bias = isE5m2 ? 15 : 7, shift = 23 - fraction;
  // e5m2 overflows to infinity, and e4m3 stops at its largest number.
  int highest = isE5m2 ? 0x7c : 0x7e;
  Lanes magnitude = abs(x), bits = magnitude.bits();
  Lanes normal =
      ((bits + ((bits >> shift) & 1) + ((1 << (shift - 1)) - 1)) >> shift) -
      ((127 - bias) << fraction);
  // Adding this moves the bits of a denormal to the end of an f32.
  Lanes denormal =
      (magnitude + std::ldexp(1.0, 1 - bias + shift)).bits() & 0xff;
  Lanes code = select(magnitude < std::ldexp(1.0, 1 - bias), denormal,
                      atMost(normal, highest));
  code = select(isNan(x), code.like(nanBits), code);
  return (code | ((x.bits() >> 24) & 0x80)).resize(8, /*isSigned=*/false);
}
