//===- Races.h - Finding races in shared memory -----------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_PTX_RACES_H
#define THUNDERC_STANDIN_PTX_RACES_H

#include <array>
#include <cstdint>
#include <vector>

namespace standin {

/// Faults when two threads touch one byte with no barrier between them, and one
/// of them changes it. The order in which they happened to run plays no part.
class RaceDetector {
public:
  enum Kind : uint8_t {
    Read,
    Write,
    Atomic,
    /// A cp.async has its bytes to itself from its start to its end.
    CopyStart,
    CopyEnd,
    /// Nothing may change what a wgmma reads, from its start to its end.
    ProductStart,
    ProductEnd,
  };

  explicit RaceDetector(uint64_t bytes)
      : chunks((bytes + chunkBytes - 1) / chunkBytes) {}

  void access(Kind kind, unsigned thread, unsigned line, uint64_t offset,
              unsigned bytes);
  void startBlock();
  void synchronizeBlock() { blockBarrier = ++now; }
  void synchronizeWarp(unsigned thread) {
    warpBarriers[warpOf(thread)] = ++now;
  }
  /// Makes the writes so far visible to wgmma.
  void fenceProxy(unsigned thread) { proxyFences[warpOf(thread)] = ++now; }

private:
  static constexpr unsigned chunkBytes = 16;

  struct Access {
    uint32_t time = 0, line = 0;
    uint16_t thread = 0;
    Kind kind = Read;
  };
  struct History {
    /// `otherRead` is by another thread than `read`: of another warp, if any.
    Access write, read, otherRead;
  };
  /// Tiles are accessed a chunk at a time, so its bytes share one history until
  /// an access tells them apart.
  struct Chunk {
    History whole;
    std::vector<History> ofBytes;
    /// The wgmmas in flight that read it, and the line of the last.
    uint32_t products = 0, productLine = 0;
  };

  static unsigned warpOf(unsigned thread) { return thread / 32; }
  bool isConcurrent(const Access &earlier, unsigned thread) const;
  void check(const Access &earlier, const Access &access) const;
  void record(History &history, const Access &access) const;

  std::vector<Chunk> chunks;
  uint64_t productsInFlight = 0;
  uint32_t now = 1, blockStart = 1, blockBarrier = 1;
  std::array<uint32_t, 32> warpBarriers{}, proxyFences{};
};

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_RACES_H
