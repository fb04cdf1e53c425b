//===- Team.cpp - Threads that stay for a whole call ----------------------===//

#include "Team.h"

#include <algorithm>
#include <new>
#include <utility>

using namespace thunderc::runtime;

/// Where the pieces of a share end, in sixteenths. A matrix product reuses data
/// within a piece, so there are few pieces. With the first ending at 10, a core
/// that runs at half speed leaves no other idle.
static constexpr int64_t pieceEnds[] = {0, 10, 13, 15, 16};
static constexpr uint64_t piecesPerShare = std::size(pieceEnds) - 1;
/// Taking a piece from another thread moves several cache lines, so it waits
/// until that thread is this late.
static constexpr uint64_t graceCycles = 1 << 13;
/// `Squad::released` is `round * perRound + members`.
static constexpr uint64_t perRound = 16;

Team::Team(int threads) : size(threads), floatModes(processor::floatModes()) {
  // Without parentheses, so that no time goes into zeroing the padding.
  for (int number = 0; number < squadsFor(threads); ++number)
    new (&squad(number)) Squad;
}

Team *Team::create(void *memory, int threads) {
  return new (__builtin_align_up(memory, falseSharingBytes)) Team(threads);
}

/// Runs the pieces of a share that nobody has claimed.
void Team::finishShare(int owner, uint64_t round) {
  Squad &own = squad(owner / squadSize);
  std::atomic<uint64_t> &next = own.shares[owner % squadSize].next;
  uint64_t done = 0, first = round * piecesPerShare;
  // A thread that comes after the round has ended finds all pieces claimed.
  for (uint64_t seen = next.load(std::memory_order_relaxed);
       seen < first + piecesPerShare;) {
    uint64_t piece = std::max(seen, first);
    if (!next.compare_exchange_weak(seen, piece + 1))
      continue;
    seen = piece + 1;
    int64_t each = tasks / sharers, left = tasks % sharers;
    int64_t start = owner * each + std::min<int64_t>(owner, left);
    int64_t length = each + (owner < left);
    const int64_t *ends = pieceEnds + piece % piecesPerShare;
    int64_t begin = (length * ends[0] + 15) / 16,
            end = (length * ends[1] + 15) / 16;
    if (begin != end)
      kernel(buffers, start + begin, start + end);
    ++done;
  }
  if (done != 0)
    own.finished.add(done);
}

uint64_t Team::release(int threads) {
  ++rounds;
  for (int first = 0; first < threads; first += squadSize) {
    Squad &each = squad(first / squadSize);
    int members = std::min(threads - first, squadSize);
    each.expected += members * piecesPerShare;
    uint64_t release = rounds * perRound + members;
    each.released.add(release - std::exchange(each.lastRelease, release),
                      (1 << members) - 1);
  }
  return rounds;
}

void Team::run(Kernel next, void **nextBuffers, int64_t nextTasks) {
  int threads = static_cast<int>(std::min<int64_t>(size, nextTasks));
  kernel = next;
  buffers = nextBuffers;
  tasks = nextTasks;
  sharers = threads;
  uint64_t round = release(threads);
  finishShare(0, round);

  auto isDone = [](const Squad &each) {
    return each.finished.get() == each.expected;
  };
  Squad *first = &squad(0), *end = first + squadsFor(threads);
  if (spinUntil([&] { return std::all_of(first, end, isDone); }, graceCycles))
    return;
  // Only this thread looks at every share: if all did, the traffic would grow
  // with the square of their number.
  for (int owner = threads - 1; owner > 0; --owner)
    if (!isDone(squad(owner / squadSize)))
      finishShare(owner, round);
  for (Squad *each = first; each != end; ++each)
    each->finished.waitUntil(
        [&](uint64_t count) { return count == each->expected; });
}

void Team::dismiss() {
  isDismissed.store(true, std::memory_order_relaxed);
  release(size);
}

void Team::serve(int thread) {
  unsigned ownModes = processor::floatModes();
  processor::setFloatModes(floatModes);
  Counter &released = squad(thread / squadSize).released;
  int rank = thread % squadSize;
  auto membersOf = [](uint64_t release) {
    return static_cast<int>(release % perRound);
  };
  for (uint64_t last = 0;;) {
    last = released.waitUntil(
        [&](uint64_t release) {
          return release != last && rank < membersOf(release);
        },
        1 << rank);
    if (isDismissed.load(std::memory_order_relaxed))
      break;
    finishShare(thread, last / perRound);
    if (spinUntil([&] { return released.get() != last; }, graceCycles))
      continue;
    for (int step = 1; step < membersOf(last); ++step)
      finishShare(thread - rank + (rank + step) % membersOf(last),
                  last / perRound);
  }
  processor::setFloatModes(ownModes);
}
