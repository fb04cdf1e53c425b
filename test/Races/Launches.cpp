//===- Launches.cpp - Many kernels on one team of threads -----------------===//
//
// The tasks use plain memory, so ThreadSanitizer reports any ordering that the
// team fails to give them. The atomics here are relaxed, and add none.
//
//===----------------------------------------------------------------------===//

#include "Threads/Parallel.h"
#include "Threads/Pool.h"

#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <thread>
#include <vector>

using namespace thunderc::runtime;
using namespace std::chrono_literals;

static constexpr auto relaxed = std::memory_order_relaxed;
static constexpr int mostThreads = 16;
/// Far longer than a worker spins before it sleeps.
static constexpr auto nap = 2ms;

namespace {
struct Caller {
  explicit Caller(int threads)
      : context{.size = sizeof(context), .threads = threads} {}
  ~Caller() { call.releaseThreads(); }

  Library library = {};
  thunderc_context context;
  Call call{library, &context};
};

/// Each launch reads what other tasks wrote in the last, and overwrites what
/// they read.
struct Relay {
  static constexpr int64_t length = 97;

  void advance(int64_t task, int64_t tasks) {
    for (int64_t at = task; at < length; at += tasks)
      to[at] = from[length - 1 - at] + 1;
  }
  /// Returns whether each task has run exactly once.
  bool finishLaunch() {
    std::swap(from, to);
    return std::ranges::count(from, ++launches) == length;
  }

  std::vector<int> from = std::vector<int>(length), to = from;
  int launches = 0;
};
} // namespace

/// Returns how many launches went wrong.
static int launchUnevenly(int threads, int launches, unsigned seed) {
  std::minstd_rand random(seed);
  Caller caller(threads);
  Relay relay;
  int wrong = 0;
  for (int launch = 0; launch < launches; ++launch) {
    int64_t tasks = 1 + random() % (launch % 2 ? threads : Relay::length);
    int64_t slow = random() % (8 * tasks);
    parallelFor(caller.call, tasks, [&](int64_t task) {
      if (task == slow)
        std::this_thread::sleep_for(nap / 8);
      else if (task % 5 == 0)
        std::this_thread::yield();
      relay.advance(task, tasks);
    });
    wrong += !relay.finishLaunch();
    // As before a custom operator.
    if (random() % 64 == 0)
      caller.call.releaseThreads();
  }
  return wrong;
}

TEST_CASE("each launch sees all that the one before it wrote") {
  for (int threads = 2; threads <= mostThreads; ++threads)
    CHECK(launchUnevenly(threads, 300, threads) == 0);
}

TEST_CASE("callers share nothing but the pool of memory") {
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> callers;
  for (int threads : {2, 3, 4, 9})
    callers.emplace_back([&, threads] {
      for (int call = 0; call < 40; ++call)
        wrong.fetch_add(launchUnevenly(threads, 10, 1 + call), relaxed);
    });
  callers.clear();
  CHECK(wrong == 0);
}

static void waitFor(const std::atomic<int64_t> &count, int64_t value) {
  while (count.load(relaxed) < value)
    std::this_thread::yield();
}

// Stealing would hide a lost wake-up, but these tasks wait for each other.
TEST_CASE("a launch wakes one sleeping worker for each task") {
  for (int threads : {2, 8, 9, mostThreads}) {
    Caller caller(threads);
    std::minstd_rand random(threads);
    for (int launch = 0; launch < 40; ++launch) {
      std::vector<int> runners(2 + random() % (threads - 1));
      std::atomic<int64_t> started = 0;
      parallelFor(caller.call, std::ssize(runners), [&](int64_t task) {
        started.fetch_add(1, relaxed);
        waitFor(started, std::ssize(runners));
        runners[task] = pool::threadNumber();
      });
      for (int task = 0; task < std::ssize(runners); ++task)
        CHECK(runners[task] == task);
      std::this_thread::sleep_for(nap * (launch % 4) / 3);
    }
  }
}

TEST_CASE("the rest of a stalled thread's share is stolen") {
  constexpr int64_t share = 16, firstPiece = 10;
  for (int threads : {2, 5, mostThreads}) {
    Caller caller(threads);
    Relay relay;

    for (int stalled = 0; stalled < threads; ++stalled) {
      std::atomic<int64_t> started = 0, stolen = 0;
      parallelFor(caller.call, threads * share, [&](int64_t task) {
        // No thread can steal before each is in its own first piece.
        if (task % share == 0) {
          started.fetch_add(1, relaxed);
          waitFor(started, threads);
        }
        if (task == stalled * share)
          waitFor(stolen, share - firstPiece);
        relay.advance(task, threads * share);
        if (task / share == stalled && pool::threadNumber() != stalled)
          stolen.fetch_add(1, relaxed);
      });
      CHECK(relay.finishLaunch());
    }
  }
}

TEST_CASE("kernels run side by side") {
  constexpr int64_t count = 11;
  std::vector<Relay> relays(count);
  auto kernel = [](void **relay, int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task)
      reinterpret_cast<Relay *>(relay)->advance(task, end);
  };
  for (int threads : {2, 7, mostThreads}) {
    Caller caller(threads);
    for (int launch = 0; launch < 100; ++launch) {
      // Each relay goes to another thread each time, and the last job is empty.
      Job jobs[count + 1] = {};
      for (int64_t job = 0; job < count; ++job)
        jobs[job] = {kernel,
                     reinterpret_cast<void **>(&relays[(job + launch) % count]),
                     1 + job};
      thunderc_rt_side_by_side(&caller.call, jobs, count + 1);
      CHECK(std::ranges::all_of(relays, &Relay::finishLaunch));
    }
  }
}
