//===- Fragments.h - Matrices spread over a warp's registers ----*- C++ -*-===//
//
// Every layout is made of tiles of 8 rows of four 32-bit words, one tile to a
// register. Lane L has word L % 4 of row L / 4:
//
//        word 0  1  2  3
//   row 0     0  1  2  3        A, 16 rows:  a0 a2     B, transposed:  b0 b1
//   row 1     4  5  6  7                     a1 a3
//   ...
//   row 7    28 29 30 31
//
// A word holds one, two or four elements along K. Accumulators are a word each,
// and two registers interleave to make a tile of 8 by 8: d0 d1 above d2 d3.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_STANDIN_PTX_FRAGMENTS_H
#define THUNDERC_STANDIN_PTX_FRAGMENTS_H

#include "Ptx/Statement.h"

#include <span>

namespace standin {

/// The formats of factors. A `Stored` widens to the type that is summed.
struct F16Factor {
  using Stored = uint16_t;
  static float widen(Stored bits) { return std::bit_cast<_Float16>(bits); }
};
struct BF16Factor {
  using Stored = uint16_t;
  static float widen(Stored bits) {
    return std::bit_cast<float>(uint32_t(bits) << 16);
  }
};
struct TF32Factor {
  using Stored = uint32_t;
  static float widen(Stored bits) {
    return std::bit_cast<float>(bits & ~0x1fffu);
  }
};
template <typename Byte>
struct ByteFactor {
  using Stored = Byte;
  static uint32_t widen(Stored value) { return value; }
};

/// Takes the types of the result and the two factors, and calls `choose` with a
/// value of each factor's format.
template <typename Choose>
Instruction::Handler withFactors(Statement &s, Choose choose) {
  using S8 = ByteFactor<int8_t>;
  using U8 = ByteFactor<uint8_t>;
  std::string_view result = s.takeNext(), a = s.takeNext(), b = s.takeNext();
  if (result == "f32" && a == b)
    return a == "f16"    ? choose(F16Factor(), F16Factor())
           : a == "bf16" ? choose(BF16Factor(), BF16Factor())
           : a == "tf32" ? choose(TF32Factor(), TF32Factor())
                         : nullptr;
  auto withSecond = [&](auto first) {
    return b == "s8"   ? choose(first, S8())
           : b == "u8" ? choose(first, U8())
                       : nullptr;
  };
  return result != "s32" ? nullptr
         : a == "s8"     ? withSecond(S8())
         : a == "u8"     ? withSecond(U8())
                         : nullptr;
}

/// Some rows of a factor, each of 32 bytes along K, widened.
template <typename Format, unsigned Rows>
struct Factor {
  using Stored = typename Format::Stored;
  using Wide = decltype(Format::widen(0));
  static constexpr unsigned depth = 32 / sizeof(Stored);

  /// Registers that are not given count as zeros.
  void read(const Warp &warp, std::span<const Register> registers) {
    constexpr unsigned tilesDown = Rows / 8;
    uint32_t words[Rows][8] = {};
    for (unsigned index = 0; index < registers.size(); ++index)
      for (unsigned lane = 0; lane < warpSize; ++lane)
        words[index % tilesDown * 8 + lane / 4]
             [index / tilesDown * 4 + lane % 4] =
                 warp.registers[registers[index]][lane];
    Stored stored[Rows][depth];
    memcpy(stored, words, sizeof stored);
    widen(stored);
  }

  void widen(const Stored (*stored)[depth]) {
    for (unsigned row = 0; row < Rows; ++row)
      for (unsigned k = 0; k < depth; ++k)
        values[row][k] = Format::widen(stored[row][k]);
  }

  Wide values[Rows][depth];
};

/// Sets the four registers `d` to those of `c` plus a times the transpose of b.
template <typename A, typename B>
void multiplyTile(Warp &warp, const Factor<A, 16> &a, const Factor<B, 8> &b,
                  const Register *c, const Register *d) {
  using Wide = typename Factor<A, 16>::Wide;
  using Row [[gnu::vector_size(32)]] = Wide;
  Row sums[16] = {};
  for (unsigned k = 0; k < a.depth; ++k) {
    Row column;
    for (unsigned n = 0; n < 8; ++n)
      column[n] = b.values[n][k];
    for (unsigned m = 0; m < 16; ++m)
      sums[m] += a.values[m][k] * column;
  }
  Wide flat[2][warpSize][2];
  memcpy(flat, sums, sizeof flat);
  Lanes results[4];
  for (unsigned index = 0; index < 4; ++index)
    for (unsigned lane = 0; lane < warpSize; ++lane)
      results[index][lane] =
          toBits(fromBits<Wide>(warp.registers[c[index]][lane]) +
                 flat[index / 2][lane][index % 2]);
  for (unsigned index = 0; index < 4; ++index)
    warp.registers[d[index]] = results[index];
}

/// Takes `.sync.aligned`, and has the whole warp meet before what follows.
void emitWarpMeeting(Statement &s);

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_FRAGMENTS_H
