//===- Mma.cpp - A warp's matrix loads, stores and products ---------------===//

#include "Ptx/Accessor.h"
#include "Ptx/Fragments.h"

using namespace standin;
using Handler = Instruction::Handler;

void standin::emitWarpMeeting(Statement &s) {
  if (!s.take("sync") || !s.take("aligned"))
    s.unsupported();
  s.emit(gatherLanes(), {s.constant(~Mask(0))});
  s.emit(
      [](Warp &warp, const Instruction &) {
        if (warp.active != ~Mask(0))
          fault(Status::LaunchFailed, "only ", std::popcount(warp.active),
                " lanes run an instruction of the whole warp");
      },
      {});
}

/// Lanes 8i to 8i + 7 have the addresses of the rows of matrix i.
template <bool IsLoad, bool Transposes>
static void moveMatrices(Warp &warp, const Instruction &instruction) {
  unsigned numRows = 8 * instruction.vectorLength;
  Accessor accessor(warp, instruction,
                    IsLoad ? RaceDetector::Read : RaceDetector::Write, 16,
                    ~Mask(0) >> (warpSize - numRows));
  uint8_t *rows[warpSize];
  warp.forEachLane([&](unsigned lane) {
    if (lane < numRows)
      rows[lane] = accessor[lane];
  });
  for (unsigned matrix = 0; matrix < instruction.vectorLength; ++matrix) {
    Lanes &lanes = warp.registers[instruction.operands[matrix + 1]];
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      auto halves = std::bit_cast<std::array<uint16_t, 4>>(lanes[lane]);
      for (unsigned half = 0; half < 2; ++half) {
        unsigned row = lane / 4, column = lane % 4 * 2 + half;
        if (Transposes)
          std::swap(row, column);
        uint8_t *element = rows[matrix * 8 + row] + column * 2;
        if (IsLoad)
          memcpy(&halves[half], element, 2);
        else
          memcpy(element, &halves[half], 2);
      }
      lanes[lane] = std::bit_cast<uint64_t>(halves);
    }
  }
}

template <bool IsLoad>
static void decodeMatrixMove(Statement &s) {
  s.requireTarget(IsLoad ? 75 : 90);
  emitWarpMeeting(s);
  const auto &values = s.operand(IsLoad ? 0 : 1).registers;
  if (!s.take("m8n8") || !s.take("b16") ||
      !s.take(concat('x', values.size())) ||
      !std::has_single_bit(values.size()))
    s.unsupported();
  emitAccess(s,
             s.take("trans") ? moveMatrices<IsLoad, true>
                             : moveMatrices<IsLoad, false>,
             takeSpace(s), s.operand(IsLoad ? 1 : 0), values)
      .vectorLength = values.size();
}

template <typename A, typename B>
static void multiply(Warp &warp, const Instruction &instruction) {
  const auto *lists =
      &warp.block.launch.kernel.registerLists[instruction.immediate];
  Factor<A, 16> a;
  Factor<B, 8> b;
  a.read(warp, lists[1]);
  b.read(warp, lists[2]);
  multiplyTile(warp, a, b, lists[3].data(), lists[0].data());
}

static void decodeProduct(Statement &s) {
  emitWarpMeeting(s);
  std::string_view shape = s.takeNext();
  if (s.takeNext() != "row" || s.takeNext() != "col")
    s.unsupported();
  auto count = [&](unsigned index) {
    return s.operand(index).registers.size();
  };
  s.requireTarget(80);
  Handler run = withFactors(s, [&]<typename A, typename B>(A, B) -> Handler {
    // Each register of B holds 16 bytes along K.
    bool fits = count(0) == 4 && count(1) == 2 * count(2) && count(2) <= 2 &&
                count(3) == 4 &&
                shape == concat("m16n8k", count(2) * Factor<B, 8>::depth / 2) &&
                s.take(sizeof(typename A::Stored) == 1 ? "s32" : "f32");
    return fits ? multiply<A, B> : nullptr;
  });
  s.emit(run, {}).immediate = s.listOperands();
}

const Decoders &standin::matrixDecoders() {
  static const auto &decoders =
      *new Decoders{{"ldmatrix", decodeMatrixMove<true>},
                    {"stmatrix", decodeMatrixMove<false>},
                    {"mma", decodeProduct},
                    {"wgmma", decodeWarpGroupProduct}};
  return decoders;
}
