//===- Warp.h - Threads in execution ----------------------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_PTX_WARP_H
#define THUNDERC_STANDIN_PTX_WARP_H

#include "Error.h"
#include "Memory.h"
#include "Ptx/AsyncGroups.h"
#include "Ptx/EarlyStart.h"
#include "Ptx/Module.h"
#include "Ptx/Profile.h"
#include "Ptx/Races.h"

#include <bit>
#include <optional>

namespace standin {

constexpr unsigned warpSize = 32;

/// A bit for each lane.
using Mask = uint32_t;

/// A register. Signed values are sign-extended.
struct alignas(32) Lanes : std::array<uint64_t, warpSize> {};

/// What the warps of a block have in common.
struct Block {
  const Launch &launch;
  std::vector<uint8_t> shared;
  RaceDetector races;
  std::optional<Profile> profile = {};
  /// Only for the targets that can start early.
  std::optional<EarlyStartDetector> earlyStart = {};
};

/// Lanes at the same instruction run together. Where they part, those at the
/// earliest instruction go first, which lets them catch up with the others.
struct Warp {
  explicit Warp(Block &block);

  /// Makes this the warp with the given first thread, about to start.
  void start(Dim3 blockId, unsigned firstThread);
  /// Returns when every lane has exited or waits at a barrier.
  void run();

  /// Sets the active lanes of a register.
  void write(Register target, const Lanes &values);
  /// The lanes in which a predicate is true.
  Mask test(Register predicate) const;
  /// Takes the active lanes off the current path, to go on at `target` later.
  void divert(unsigned target);

  /// Visits the active lanes in the launch's order, with `lane` set.
  template <typename Visit>
  void forEachLane(Visit visit) {
    for (unsigned step = 0; step < warpSize; ++step)
      if (unsigned next = step ^ laneOrder; active >> next & 1)
        visit(lane = next);
    lane = noLane;
  }

  Block &block;
  std::vector<Lanes> registers;
  /// The local memory of one lane after another's.
  std::vector<uint8_t> local;
  unsigned firstThread = 0, laneOrder = 0;

  /// The lanes that run together, and those of them whose guard holds.
  Mask path = 0, active = 0;
  /// The path's next instruction, and the first at which other lanes are ready.
  unsigned next = 0, meeting = 0;
  /// The next instruction of each lane that is off the path.
  std::array<unsigned, warpSize> resumeAt{};

  Mask live = 0, atBarrier = 0;
  /// Lanes that wait for others of the warp, and those for which each waits.
  Mask gathering = 0;
  std::array<Mask, warpSize> awaited{};

  std::array<AsyncGroups<AsyncCopy>, warpSize> copies;
  AsyncGroups<AsyncRead> productReads;
  bool hasFencedProducts = false;

  /// The lane to blame for a fault.
  static constexpr unsigned noLane = warpSize;
  unsigned lane = noLane;

private:
  void choosePath(Mask ready);
  void runPath();
  void finishGathering();
};

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_WARP_H
