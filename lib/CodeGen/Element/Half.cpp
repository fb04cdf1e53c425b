//===- Half.cpp - 16-bit floats held in f32 -------------------------------===//
//
// Where the target has no instruction, LLVM would call a library for each lane,
// and one that is not part of glibc. So these work on the bits.
//
//===----------------------------------------------------------------------===//

#include "Element/Half.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace thunderc {
namespace {

constexpr uint32_t f32Exponent = 0x7f800000;
constexpr uint32_t f32QuietNan = 0x7fc00000;
constexpr uint32_t f16Infinity = 0x7c00;
/// How many more bits f32's fraction has than f16's.
constexpr unsigned f16FractionShift = 13;
constexpr uint32_t f16Rebias = (127 - 15) << 10;
constexpr double f16SmallestNormal = 0x1p-14;
/// Adding this moves the bits of a denormal f16 to the end of an f32.
constexpr double f16DenormalAnchor = 0.5;

Lanes widenF16Bitwise(Lanes stored) {
  Lanes bits = stored.resize(32, /*isSigned=*/true);
  Lanes magnitude = bits & 0x7fff;
  Lanes normal = (magnitude + f16Rebias) << f16FractionShift;
  normal = select(magnitude < f16Infinity, normal, normal | f32Exponent);
  Lanes denormal =
      magnitude.cast<arith::SIToFPOp>(bits.builder().getF32Type()) * 0x1p-24;
  return copySign(select(magnitude < 0x400, denormal, normal.asFloats()),
                  bits.asFloats());
}

Lanes narrowF16Bitwise(Lanes x) {
  Lanes magnitude = abs(x);
  Lanes normal = (magnitude.bits() >> f16FractionShift) - f16Rebias;
  Lanes denormal = (magnitude + f16DenormalAnchor).bits();
  Lanes bits = select(magnitude < f16SmallestNormal, denormal,
                      atMost(normal, f16Infinity));
  bits = select(isNan(x), bits.like(0x7e00), bits);
  return (bits | ((x.bits() >> 16) & 0x8000)).resize(16, /*isSigned=*/false);
}

/// Rounds by adding and then subtracting a number whose last place is that of
/// the f16 result.
Lanes roundToF16Bitwise(Lanes x) {
  Lanes magnitude = abs(x);
  Lanes binade = (magnitude.bits() & f32Exponent).asFloats();
  Lanes anchor = atLeast(binade * (1 << f16FractionShift), f16DenormalAnchor);
  Lanes rounded = (magnitude + anchor) - anchor;
  Lanes overflows = magnitude.compare(arith::CmpFPredicate::OGE, 65520);
  return copySign(select(overflows, INFINITY, rounded), x);
}

Lanes roundToBF16(Lanes x, Hints hints) {
  if (x.features().bf16)
    return widenHalf(x.cast<arith::TruncFOp>(x.builder().getBF16Type()).bits(),
                     DType::BF16);
  // Ties go to even: the last bit that is kept goes into bit 0, so that adding
  // 0x7fff rounds a tie up only if it is odd. On AVX-512 the `or` and the mask
  // are one instruction, which an addition would not be.
  Lanes bits = x.bits();
  Lanes rounded = (bits | ((bits >> 16) & 1)) + 0x7fff;
  if (!hints.hasShortNans || !x.features().nanPayloads)
    rounded = select(isNan(x), bits.like(f32QuietNan), rounded);
  return (rounded & 0xffff0000).asFloats();
}

/// Every other lane, from `first` on.
Lanes alternate(Lanes x, int64_t first) {
  SmallVector<int64_t> lanes;
  for (int64_t lane = first; lane < lanesOf(x); lane += 2)
    lanes.push_back(lane);
  return x.wrap(vector::ShuffleOp::create(x.builder(), x, x, lanes));
}

/// A target with bf16 instructions keeps two values in each 32-bit register.
bool goesInPairs(Lanes x) { return x.features().bf16 && lanesOf(x) > 1; }

Lanes narrowBF16(Lanes x) {
  Lanes bits = x.bits();
  if (lanesOf(x) == 1)
    return (bits >> 16).resize(16, /*isSigned=*/false);
  if (goesInPairs(x))
    return ((alternate(bits, 0) >> 16) | (alternate(bits, 1) & 0xffff0000))
        .regroup(16);
  // As a shuffle, two registers are narrowed by one instruction.
  return alternate(bits.regroup(16), 1);
}

Lanes widenBF16(Lanes bits) {
  if (!goesInPairs(bits))
    return (bits.resize(32, /*isSigned=*/false) << 16).asFloats();
  Lanes pairs = bits.regroup(32);
  SmallVector<int64_t> lanes;
  for (int64_t pair = 0; pair < lanesOf(pairs); ++pair)
    lanes.append({pair, pair + lanesOf(pairs)});
  Lanes even = pairs << 16, odd = pairs & 0xffff0000;
  return bits.wrap(vector::ShuffleOp::create(bits.builder(), even, odd, lanes))
      .asFloats();
}

} // namespace

Lanes widenHalf(Lanes bits, DType half) {
  if (half == DType::BF16)
    return widenBF16(bits);
  if (!bits.features().f16)
    return widenF16Bitwise(bits);
  return bits.asFloats().cast<arith::ExtFOp>(bits.builder().getF32Type());
}

Lanes narrowHalf(Lanes x, DType half) {
  if (half == DType::BF16)
    return narrowBF16(x);
  if (!x.features().f16)
    return narrowF16Bitwise(x);
  return x.cast<arith::TruncFOp>(x.builder().getF16Type()).bits();
}

Lanes roundToHalf(Lanes x, DType half, Hints hints) {
  if (half == DType::BF16)
    return roundToBF16(x, hints);
  if (!x.features().f16)
    return roundToF16Bitwise(x);
  return widenHalf(narrowHalf(x, half), half);
}

} // namespace thunderc
