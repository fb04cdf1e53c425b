//===- Team.h - Threads that stay for a whole call --------------*- C++ -*-===//
//
// A kernel's tasks are split into a contiguous share for each thread, and each
// share into a few pieces, the largest first. A thread works through its own
// share, and then takes what is left of the others. Nobody waits for a thread
// that holds no piece, so one that is slow, asleep or without a core costs
// little.
//
// Threads come in squads, each with its own counters, so that few cores contend
// for any cache line. A kernel with few tasks disturbs only as many threads.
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

/// A number that threads wait for: briefly by spinning, then asleep. Each
/// waiter has a `name`, which is a bit of its own.
class alignas(falseSharingBytes) Counter {
public:
  uint64_t get() const { return value.load(std::memory_order_acquire); }
  /// Wakes the waiters that it names.
  void add(uint64_t amount, uint32_t names = 1);
  /// Returns the first value that it sees and `accepts`.
  template <typename Predicate>
  uint64_t waitUntil(Predicate accepts, uint32_t name = 1);

private:
  /// It may return early.
  void sleepAt(uint64_t seen, uint32_t name);

  std::atomic<uint64_t> value = 0;
  std::atomic<uint32_t> sleepers = 0;
};

class Team {
public:
  using Kernel = void (*)(void **buffers, int64_t begin, int64_t end);

  static size_t bytesFor(int threads) {
    return sizeof(Team) + squadsFor(threads) * sizeof(Squad) +
           falseSharingBytes;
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
  static constexpr int squadSize = 8;
  static int squadsFor(int threads) {
    return (threads + squadSize - 1) / squadSize;
  }

  struct alignas(falseSharingBytes) Share {
    /// The piece to claim next. Those of each round have higher numbers.
    std::atomic<uint64_t> next = 0;
  };
  struct Squad {
    /// The last round that it had a part in, and how many of it took part.
    Counter released;
    /// Counts the pieces of its shares, in all rounds.
    Counter finished;
    Share shares[squadSize];
    /// The calling thread's own notes of what those two are to be.
    alignas(falseSharingBytes) uint64_t lastRelease = 0;
    uint64_t expected = 0;
  };

  explicit Team(int threads);
  Squad &squad(int number) {
    return reinterpret_cast<Squad *>(this + 1)[number];
  }
  /// Starts a round for the first `threads`, and returns its number.
  uint64_t release(int threads);
  void finishShare(int owner, uint64_t round);

  /// Only a thread that holds a piece may read these four.
  alignas(falseSharingBytes) Kernel kernel = nullptr;
  void **buffers = nullptr;
  int64_t tasks = 0;
  int sharers = 0;

  int size;
  uint64_t rounds = 0;
  std::atomic<bool> isDismissed = false;
  /// The caller's rounding and denormal modes, without which results would
  /// depend on the thread that computed them.
  unsigned floatModes;
};

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_THREADS_TEAM_H
