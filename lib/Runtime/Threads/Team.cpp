//===- Team.cpp - Threads that stay for a whole call ----------------------===//

#include "Team.h"
#include "Processor.h"

#include <algorithm>
#include <climits>
#include <linux/futex.h>
#include <new>
#include <sys/syscall.h>
#include <unistd.h>

using namespace thunderc::runtime;

/// Where the pieces of a share end, in sixteenths. Products reuse data within
/// a range of tasks, so most of a share is one piece.
static constexpr int64_t pieceEnds[] = {0, 12, 14, 15, 16};
static constexpr uint32_t piecesPerShare = std::size(pieceEnds) - 1;
/// Longer than most steps that run on one thread, and far shorter than the
/// system's time slice.
static constexpr uint64_t spinCycles = 1 << 19;
/// Taking a piece from another thread moves several cache lines, so it waits
/// until that thread is this late.
static constexpr uint64_t graceCycles = 1 << 13;
/// Only the calling thread looks at every share: if all did, the traffic would
/// grow with the square of their number.
static constexpr int maxSharesVisited = 4;

void Counter::add(uint32_t amount) {
  value += amount;
  if (sleepers != 0)
    syscall(SYS_futex, &value, FUTEX_WAKE_PRIVATE, INT_MAX);
}

template <typename Predicate>
static bool spinUntil(Predicate holds, uint64_t cycles) {
  for (uint64_t start = processor::cycles(); !holds(); processor::pause())
    if (processor::cycles() - start > cycles)
      return false;
  return true;
}

void Counter::sleepAt(uint32_t seen) {
  ++sleepers;
  syscall(SYS_futex, &value, FUTEX_WAIT_PRIVATE, seen, nullptr);
  --sleepers;
}

uint32_t Counter::waitPast(uint32_t seen) {
  while (!spinUntil([&] { return get() != seen; }, spinCycles))
    sleepAt(seen);
  return get();
}

Team::Team(int threads) : size(threads), floatModes(processor::floatModes()) {
  for (int thread = 0; thread < threads; ++thread)
    shares()[thread].claimed.store(0, std::memory_order_relaxed);
}

Team *Team::create(void *memory, int threads) {
  return new (__builtin_align_up(memory, falseSharingBytes)) Team(threads);
}

/// Runs the pieces of a share that nobody has claimed.
void Team::finishShare(int owner, uint32_t limit) {
  std::atomic<uint32_t> &claimed = shares()[owner].claimed;
  uint32_t done = 0, next = claimed.load(std::memory_order_relaxed);
  // A thread that comes late finds the count past its limit.
  while (static_cast<int32_t>(limit - next) > 0) {
    if (!claimed.compare_exchange_weak(next, next + 1))
      continue;
    int64_t each = tasks / size, left = tasks % size;
    int64_t start = owner * each + std::min<int64_t>(owner, left);
    int64_t length = each + (owner < left);
    const int64_t *ends = pieceEnds + next++ % piecesPerShare;
    int64_t begin = (length * ends[0] + 15) / 16,
            end = (length * ends[1] + 15) / 16;
    if (begin != end)
      kernel(buffers, start + begin, start + end);
    ++done;
  }
  if (done != 0)
    finished.add(done);
}

void Team::run(Kernel next, void **nextBuffers, int64_t nextTasks) {
  uint32_t limit = released.get() + piecesPerShare, all = limit * size;
  kernel = next;
  buffers = nextBuffers;
  tasks = nextTasks;
  released.add(piecesPerShare);
  finishShare(0, limit);
  if (spinUntil([&] { return finished.get() == all; }, graceCycles))
    return;
  for (int owner = size - 1; owner > 0 && finished.get() != all; --owner)
    finishShare(owner, limit);
  for (uint32_t seen = finished.get(); seen != all;)
    seen = finished.waitPast(seen);
}

void Team::dismiss() {
  isDismissed.store(true, std::memory_order_relaxed);
  released.add(piecesPerShare);
}

void Team::serve(int thread) {
  unsigned ownModes = processor::floatModes();
  processor::setFloatModes(floatModes);
  for (uint32_t limit = released.waitPast(0);
       !isDismissed.load(std::memory_order_relaxed);
       limit = released.waitPast(limit)) {
    finishShare(thread, limit);
    if (!spinUntil([&] { return released.get() != limit; }, graceCycles))
      for (int step = 1; step < std::min(size, maxSharesVisited); ++step)
        finishShare((thread + step) % size, limit);
  }
  processor::setFloatModes(ownModes);
}
