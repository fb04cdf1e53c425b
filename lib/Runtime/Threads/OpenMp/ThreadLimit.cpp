//===- ThreadLimit.cpp - How many threads the system will give ------------===//
//
// A limit on memory or on processes may be reached at any number of threads, so
// the only way to know is to start them. libgomp keeps a pool for each calling
// thread, so each caller tries once, and the outcome is cached.
//
//===----------------------------------------------------------------------===//

#include "ThreadLimit.h"
#include "../Processor.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <pthread.h>

using namespace thunderc::runtime;

namespace {
/// What a calling thread has found out.
struct alignas(8) Trial {
  clockid_t caller;
  uint16_t wanted, granted;
};
} // namespace

/// A set-associative cache, keyed by the caller. A thread-local variable would
/// be simpler, but glibc ends the process if it cannot allocate one.
static std::atomic<Trial> trials[512];
/// A caller's trial is in one of this many places.
static constexpr size_t ways = 8;

/// Starts `count` more threads, which are alive together. Returns how many it
/// could.
static int tryThreads(int count) {
  pthread_t threads[maxThreads];
  pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&gate);
  auto wait = [](void *mutex) -> void * {
    pthread_mutex_lock(static_cast<pthread_mutex_t *>(mutex));
    pthread_mutex_unlock(static_cast<pthread_mutex_t *>(mutex));
    return nullptr;
  };
  int started = 0;
  while (started < count &&
         pthread_create(&threads[started], nullptr, wait, &gate) == 0)
    ++started;
  pthread_mutex_unlock(&gate);
  for (int thread = 0; thread < started; ++thread)
    pthread_join(threads[thread], nullptr);
  return started;
}

int thunderc::runtime::affordableThreads(int wanted) {
  // The thread's clock identifies it. A new thread often gets a dead one's
  // pthread_self, and gettid takes a system call.
  clockid_t caller = 0;
  pthread_getcpuclockid(pthread_self(), &caller);
  size_t sets = std::size(trials) / ways;
  std::atomic<Trial> *set =
      trials +
      (static_cast<uint32_t>(caller) * 0x9e3779b1U >> 16) % sets * ways;
  // If the set is full, a random way is evicted.
  std::atomic<Trial> *place = set + processor::cycles() / 64 % ways;
  for (size_t way = 0; way < ways; ++way) {
    Trial trial = set[way].load(std::memory_order_relaxed);
    if (trial.caller == caller && wanted <= trial.wanted)
      return std::min<int>(wanted, trial.granted);
    if (trial.caller == caller || trial.caller == 0) {
      place = set + way;
      break;
    }
  }
  // The team needs one thread fewer than this, since the caller is a member.
  // Near a limit, half the threads are left for the rest of the process.
  int started = tryThreads(wanted);
  int granted = started == wanted ? wanted : 1 + started / 2;
  place->store(
      {caller, static_cast<uint16_t>(wanted), static_cast<uint16_t>(granted)},
      std::memory_order_relaxed);
  return granted;
}
