//===- Wgmma.cpp - Hopper's products of a group of four warps -------------===//
//
// Each warp computes its 16 of the 64 rows. It does so at the issue, because
// compilers move accumulators between PTX registers before the wait. For races,
// its reads of shared memory last until that wait.
//
//===----------------------------------------------------------------------===//

#include "Ptx/Fragments.h"

#include <algorithm>

using namespace standin;
using Handler = Instruction::Handler;
using Kind = RaceDetector::Kind;

static constexpr unsigned warpsInGroup = 4, chunkBytes = 16;

namespace {
/// A factor in shared memory, as its 64-bit descriptor lays it out.
class SharedFactor {
public:
  SharedFactor(Warp &warp, unsigned line, Register descriptor, bool isKMajor);

  /// Reads the rows from `first` on, which run along M or N.
  template <typename Format, unsigned Rows>
  void read(Factor<Format, Rows> &factor, unsigned first) {
    using Stored = typename Format::Stored;
    constexpr unsigned depth = Factor<Format, Rows>::depth;
    constexpr unsigned perChunk = chunkBytes / sizeof(Stored);
    Stored stored[Rows][depth];
    if (isKMajor) {
      for (unsigned row = 0; row < Rows; ++row)
        for (unsigned k = 0; k < depth; k += perChunk)
          memcpy(&stored[row][k], chunkAt(first + row, k / perChunk),
                 chunkBytes);
    } else {
      for (unsigned k = 0; k < depth; ++k)
        for (unsigned row = 0; row + perChunk <= Rows; row += perChunk) {
          const uint8_t *chunk = chunkAt(k, (first + row) / perChunk);
          for (unsigned index = 0; index < perChunk; ++index)
            memcpy(&stored[row + index][k], chunk + index * sizeof(Stored),
                   sizeof(Stored));
        }
    }
    factor.widen(stored);
  }

private:
  /// `row` counts along the strided axis, and `chunk` along the contiguous one.
  const uint8_t *chunkAt(unsigned row, unsigned chunk);

  Warp &warp;
  unsigned line;
  bool isKMajor;
  /// The chunks in a row of the swizzle: 1 where there is none.
  unsigned width;
  /// The bytes from 8 rows to the next 8, and from `width` chunks to the next.
  unsigned rowsStride, chunksStride;
  unsigned start;
  /// The variable that holds the start.
  Region region;
};
} // namespace

SharedFactor::SharedFactor(Warp &warp, unsigned line, Register descriptor,
                           bool isKMajor)
    : warp(warp), line(line), isKMajor(isKMajor) {
  const Lanes &lanes = warp.registers[descriptor];
  uint64_t bits = lanes[0];
  if (std::ranges::count(lanes, bits) != warpSize)
    fault(Status::LaunchFailed, "the lanes' matrix descriptors differ");
  if (bits >> 49 & 7)
    fault(Status::LaunchFailed, "the stand-in has no matrix base offset");
  auto field = [&](unsigned low) { return (bits >> low & 0x3fff) << 4; };
  start = field(0);
  chunksStride = field(16);
  rowsStride = field(32);
  width = bits >> 62 ? 16 >> (bits >> 62) : 1;
  if (!isKMajor && width == 1)
    std::swap(chunksStride, rowsStride);

  const Launch &launch = warp.block.launch;
  for (const Variable &variable : launch.kernel.variables) {
    if (variable.space != Space::Shared)
      continue;
    region = {variable.address % Variable::sharedWindow,
              launch.sizeOf(variable),
              warp.block.shared.data() + variable.offset};
    if (region.contains(start, chunkBytes))
      return;
  }
  fault(Status::IllegalAddress,
        "out of bounds: a matrix descriptor points to no shared variable");
}

const uint8_t *SharedFactor::chunkAt(unsigned row, unsigned chunk) {
  unsigned address = start + row / 8 * rowsStride +
                     chunk / width * chunksStride +
                     (row % 8 * width + chunk % width) * chunkBytes;
  // The swizzle works on the address, not on the place within the matrix.
  address ^= (address >> 7) % width * chunkBytes;
  if (!region.contains(address, chunkBytes))
    fault(Status::IllegalAddress, "out of bounds: a matrix reaches offset ",
          static_cast<int64_t>(address - region.base),
          " of a shared variable of ", +region.size);
  unsigned offset = region.at(address) - warp.block.shared.data();
  warp.block.races.access(Kind::ProductStart, warp.firstThread, line, offset,
                          chunkBytes);
  warp.productReads.add({offset, line});
  return region.at(address);
}

/// The operands say whether to accumulate, and whether A and B are transposed.
template <typename A, typename B>
static void multiply(Warp &warp, const Instruction &instruction) {
  const Launch &launch = warp.block.launch;
  unsigned indexInGroup = warp.firstThread / warpSize % warpsInGroup;
  if (warp.firstThread + (warpsInGroup - indexInGroup) * warpSize >
      volume(launch.block))
    fault(Status::LaunchFailed, "the warp is not in a group of four");
  if (!warp.hasFencedProducts)
    fault(Status::LaunchFailed, "no wgmma.fence before the first wgmma");
  auto flag = [&](unsigned index) -> bool {
    return warp.registers[instruction.operands[index]][0] & 1;
  };
  const auto *lists = &launch.kernel.registerLists[instruction.immediate];
  const std::vector<Register> &sums = lists[0];
  if (!flag(0))
    for (Register sum : sums)
      warp.registers[sum].fill(0);

  Factor<A, 16> a;
  if (lists[1].size() > 1)
    a.read(warp, lists[1]);
  else
    SharedFactor(warp, instruction.line, lists[1][0], !flag(1))
        .read(a, 16 * indexInGroup);
  SharedFactor shared(warp, instruction.line, lists[2][0], !flag(2));
  for (unsigned first = 0; first < sums.size(); first += 4) {
    Factor<B, 8> b;
    shared.read(b, 2 * first);
    multiplyTile(warp, a, b, &sums[first], &sums[first]);
  }
}

static void decodeProduct(Statement &s) {
  std::string_view shape = s.takeNext();
  size_t numSums = s.operand(0).registers.size();
  size_t numA = s.operand(1).registers.size();
  unsigned factorBytes = 0;
  Handler run = withFactors(s, [&]<typename A, typename B>(A, B) -> Handler {
    factorBytes = sizeof(typename A::Stored);
    return multiply<A, B>;
  });
  if (!run || numSums % 4 || numSums > 128 || (numA != 1 && numA != 4) ||
      shape != concat("m64n", 2 * numSums, 'k', 32 / factorBytes))
    s.unsupported();

  // Floats have a sign for each factor. Those of 16 bits then say which of the
  // factors in shared memory are transposed.
  unsigned next = 4;
  for (; factorBytes > 1 && next < 6; ++next)
    if (s.immediate(next) != 1)
      s.unsupported();
  bool transposesA = factorBytes == 2 && numA == 1 && s.immediate(next++);
  bool transposesB = factorBytes == 2 && s.immediate(next++);
  if (s.operands.size() != next)
    s.unsupported();
  s.emit(run, {s[3], s.constant(transposesA), s.constant(transposesB)})
      .immediate = s.listOperands();
}

static void wait(Warp &warp, const Instruction &instruction) {
  warp.productReads.wait(instruction.immediate, [&](AsyncRead read) {
    warp.block.races.access(Kind::ProductEnd, warp.firstThread, read.line,
                            read.offset, chunkBytes);
  });
}

void standin::decodeWarpGroupProduct(Statement &s) {
  if (s.module.arch != 90 || !s.module.isArchSpecific)
    fault(Status::InvalidPtx, "wgmma needs .target sm_90a");
  emitWarpMeeting(s);
  if (s.take("fence"))
    s.emit(
        [](Warp &warp, const Instruction &) { warp.hasFencedProducts = true; });
  else if (s.take("commit_group"))
    s.emit([](Warp &warp, const Instruction &) { warp.productReads.commit(); });
  else if (s.take("wait_group"))
    s.emit(wait, {}).immediate = s.immediate(0);
  else if (s.take("mma_async"))
    decodeProduct(s);
  else
    s.unsupported();
}
