//===- Team.h - Threads that stay for a whole call --------------*- C++ -*-===//
//
// A kernel's tasks are split into a contiguous share for each thread, and each
// share into a few pieces, the largest first. A thread works through its own
// share, and then takes what is left of the others. Nobody waits for a thread
// that holds no piece, so one that is slow, asleep or without a core costs
// little.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_THREADS_TEAM_H
#define THUNDERC_RUNTIME_THREADS_TEAM_H

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace thunderc::runtime {

/// What different threads write lies this far apart, since a CPU fetches cache
/// lines in pairs.
constexpr size_t falseSharingBytes = 128;

/// A number that threads wait for: briefly by spinning, then asleep.
class Counter {
public:
  uint32_t get() const { return value.load(std::memory_order_acquire); }
  void add(uint32_t amount);
  /// Returns the first other value that it sees.
  uint32_t waitPast(uint32_t seen);
  /// With no spinning. It may return early.
  void sleepAt(uint32_t seen);

private:
  std::atomic<uint32_t> value = 0, sleepers = 0;
};

class Team {
public:
  using Kernel = void (*)(void **buffers, int64_t begin, int64_t end);

  static size_t bytesFor(int threads) {
    return sizeof(Team) + threads * sizeof(Share) + falseSharingBytes;
  }
  /// Makes one in that much memory. The calling thread is thread 0.
  static Team *create(void *memory, int threads);
  /// Before the first `run`: fewer threads came than were asked for.
  void limit(int threads) { size = threads; }

  /// Returns when all tasks are done.
  void run(Kernel kernel, void **buffers, int64_t tasks);
  void dismiss();
  /// What the other threads do until then.
  void serve(int thread);

private:
  struct alignas(falseSharingBytes) Share {
    /// Counts the pieces that have been claimed, in all kernels.
    std::atomic<uint32_t> claimed;
  };

  explicit Team(int threads);
  Share *shares() { return reinterpret_cast<Share *>(this + 1); }
  void finishShare(int owner, uint32_t limit);

  /// Counts the pieces that each share has had, in all kernels.
  alignas(falseSharingBytes) Counter released;
  /// Only a thread that holds a piece may read these three.
  Kernel kernel = nullptr;
  void **buffers = nullptr;
  int64_t tasks = 0;

  int size;
  std::atomic<bool> isDismissed = false;
  /// The caller's rounding and denormal modes, without which results would
  /// depend on the thread that computed them.
  unsigned floatModes;

  /// Counts the pieces of all shares.
  alignas(falseSharingBytes) Counter finished;
};

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_THREADS_TEAM_H
