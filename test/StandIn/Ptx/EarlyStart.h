//===- EarlyStart.h - Races with the kernels ahead --------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_PTX_EARLYSTART_H
#define THUNDERC_STANDIN_PTX_EARLYSTART_H

#include "Ptx/Module.h"

#include <bitset>
#include <unordered_map>

namespace standin {

/// With programmatic stream serialization, a kernel may start while those ahead
/// of it still run. So until a block's griddepcontrol.wait, it is a fault to
/// write global memory, or to read what those kernels write.
class EarlyStartDetector {
public:
  explicit EarlyStartDetector(const Launch &launch)
      : startsEarly(launch.startsEarly) {}

  void startBlock() { hasWaited = hasLaunchedDependents = false; }
  void wait();
  void launchDependents() { hasLaunchedDependents = true; }
  void access(bool isWrite, uint64_t address, unsigned bytes);
  /// Leaves its writes for the next launch to be checked against.
  void finish();

private:
  static constexpr unsigned pageBytes = 4096;
  /// A bit for each byte, by page.
  using Bytes = std::unordered_map<uint64_t, std::bitset<pageBytes>>;

  /// What kernels that may still be running have written.
  static Bytes &unfinished();

  Bytes written;
  bool startsEarly, hasWaited = false, hasLaunchedDependents = false;
  /// Whether the next kernel can start only after those ahead have ended.
  bool shieldsNext = !startsEarly;
};

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_EARLYSTART_H
