//===- Team.h - Threads that stay for a whole call --------------*- C++ -*-===//
//
// One launch of a kernel is a *round*. Its tasks are split into a contiguous
// *share* for each thread, and each share into four *pieces*, the largest
// first:
//
//   tasks  0         10  13 15 16        26  29 31
//          [--------][--][-][] [--------][--][-][]
//          thread 0's share    thread 1's share
//
// A thread claims the pieces of its own share, and then steals from the others.
// The caller waits for pieces, not for threads, so a thread that is slow,
// asleep or without a core costs little.
//
// Threads come in *squads* of eight, each with its own counters, so that few
// cores contend for any cache line. A round with few tasks wakes only as many
// threads.
//
// The two counters order all other memory. The caller writes the launch, and
// adds to `released`; a worker runs its pieces, and adds to `finished`. A round
// cannot end while one of its pieces is held, so the launch stays as it is for
// as long as a worker may read it.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_THREADS_TEAM_H
#define THUNDERC_RUNTIME_THREADS_TEAM_H

#include "Counter.h"

namespace thunderc::runtime {

class Team {
public:
  using Kernel = void (*)(void **buffers, int64_t begin, int64_t end);

  static size_t bytesFor(int threads) {
    return sizeof(Team) + squadsFor(threads) * sizeof(Squad) +
           falseSharingBytes;
  }
  /// Makes a team in `bytesFor(threads)` of memory. The calling thread is
  /// thread 0.
  static Team *create(void *memory, int threads);
  /// For when the pool gave fewer threads than were asked for. Call it before
  /// the first `run`.
  void limit(int threads) { size = threads; }

  /// Returns when all tasks are done.
  void run(Kernel kernel, void **buffers, int64_t tasks);
  void dismiss();
  /// What each worker runs. It returns after `dismiss`.
  void serve(int thread);

private:
  static constexpr int squadSize = 8;
  static int squadsFor(int threads) {
    return (threads + squadSize - 1) / squadSize;
  }

  struct alignas(falseSharingBytes) Share {
    /// The piece to claim next. Pieces are numbered through all rounds, so that
    /// a late thread cannot claim one of a newer round.
    std::atomic<uint64_t> next = 0;
  };
  struct Squad {
    /// The squad's latest round, and how many of its members take part.
    Counter released;
    /// How many pieces of its shares are done, over all rounds.
    Counter finished;
    Share shares[squadSize];
    /// Only for the caller: what `released` is, and what `finished` will be
    /// once the round is over.
    alignas(falseSharingBytes) uint64_t lastRelease = 0;
    uint64_t expected = 0;
  };

  explicit Team(int threads);
  Squad &squad(int number) {
    return reinterpret_cast<Squad *>(this + 1)[number];
  }
  /// Starts a round for the threads below `threads`, and returns its number.
  uint64_t release(int threads);
  void finishShare(int owner, uint64_t round);

  /// The launch. A worker may read these four only while it holds a piece.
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
