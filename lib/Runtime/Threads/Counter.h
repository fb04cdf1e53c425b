//===- Counter.h - A number that threads wait for ---------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_THREADS_COUNTER_H
#define THUNDERC_RUNTIME_THREADS_COUNTER_H

#include "Processor.h"

#include <atomic>
#include <climits>
#include <cstddef>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace thunderc::runtime {

/// What different threads write lies this far apart, since a CPU fetches cache
/// lines in pairs.
constexpr size_t falseSharingBytes = 128;

/// Returns false if the condition still does not hold after so many cycles.
template <typename Predicate>
bool spinUntil(Predicate holds, uint64_t cycles) {
  for (uint64_t start = processor::cycles(); !holds(); processor::pause())
    if (processor::cycles() - start > cycles)
      return false;
  return true;
}

/// A waiter spins briefly, and then sleeps on a futex. Each waiter has a bit of
/// its own, so that `add` can wake just some. Whoever sees a value also sees
/// all that was written before the `add`s that made it.
///
/// No wake-up is lost: `add` writes `value` and then reads `sleepers`, and a
/// sleeper writes `sleepers` before the kernel reads `value`. One of them sees
/// the other's write only if these accesses are sequentially consistent.
/// Release and acquire would not do, and ThreadSanitizer would not notice.
class alignas(falseSharingBytes) Counter {
public:
  uint64_t get() const { return value.load(std::memory_order_acquire); }

  void add(uint64_t amount, uint32_t bitsToWake = 1) {
    value += amount;
    if (sleepers & bitsToWake)
      futex(FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, bitsToWake);
  }

  /// Returns the first value that it sees and `accepts`.
  template <typename Predicate>
  uint64_t waitUntil(Predicate accepts, uint32_t ownBit = 1) {
    uint64_t seen = 0;
    while (!spinUntil([&] { return accepts(seen = get()); }, spinCycles)) {
      sleepers |= ownBit;
      // It returns at once unless the low half of `value` is still as seen.
      futex(FUTEX_WAIT_BITSET_PRIVATE, static_cast<uint32_t>(seen), ownBit);
      sleepers &= ~ownBit;
    }
    return seen;
  }

private:
  /// Longer than most steps that run on one thread, and far shorter than the
  /// system's time slice.
  static constexpr uint64_t spinCycles = 1 << 19;

  void futex(int operation, uint32_t operand, uint32_t bits) {
    syscall(SYS_futex, &value, operation, operand, nullptr, nullptr, bits);
  }

  std::atomic<uint64_t> value = 0;
  std::atomic<uint32_t> sleepers = 0;
};

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_THREADS_COUNTER_H
