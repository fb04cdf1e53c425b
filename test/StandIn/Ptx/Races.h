//===- Races.h - Finding races in shared memory -----------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_PTX_RACES_H
#define THUNDERC_STANDIN_PTX_RACES_H

#include <cstdint>
#include <vector>

namespace standin {

/// Faults when two threads touch one byte with no barrier between them, and one
/// of them changes it. The order in which they happened to run plays no part.
class RaceDetector {
public:
  enum Kind : uint8_t { Read, Write, Atomic };

  explicit RaceDetector(uint64_t bytes) : histories(bytes) {}

  void access(Kind kind, unsigned thread, unsigned line, uint64_t offset,
              unsigned bytes);
  void synchronizeBlock() { blockBarrier = ++now; }
  void synchronizeWarp(unsigned thread) {
    warpBarriers[warpOf(thread)] = ++now;
  }

private:
  struct Access {
    uint32_t time = 0, line = 0;
    uint16_t thread = 0;
    Kind kind = Read;
  };
  struct History {
    /// `otherRead` is by another thread than `read`: of another warp, if any.
    Access write, read, otherRead;
  };

  static unsigned warpOf(unsigned thread) { return thread / 32; }
  bool isConcurrent(const Access &earlier, unsigned thread) const;
  void check(const Access &earlier, const Access &access) const;

  std::vector<History> histories;
  uint32_t now = 1, blockBarrier = 1, warpBarriers[32] = {};
};

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_RACES_H
