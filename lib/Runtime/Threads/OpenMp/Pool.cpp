//===- Pool.cpp - OpenMP's threads ----------------------------------------===//
//
// PyTorch loads libgomp too, so the two share a pool instead of fighting over
// the cores. The rest of this folder keeps libgomp from hanging or aborting.
//
//===----------------------------------------------------------------------===//

#include "../Pool.h"
#include "Quota.h"
#include "SystemFile.h"
#include "ThreadLimit.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <unistd.h>

using namespace thunderc::runtime;

extern "C" {
/// The other threads run `body`, while the caller goes on until the end.
void GOMP_parallel_start(void (*body)(void *), void *data, unsigned threads);
void GOMP_parallel_end();
int omp_get_max_threads();
int omp_get_num_threads();
int omp_get_thread_num();
int omp_in_parallel();
}

static pid_t loadingProcess;
[[gnu::constructor]] static void noteLoadingProcess() {
  loadingProcess = getpid();
}

/// Whether the process came from a fork with no exec after it. Only the kernel
/// knows that of a fork from before this library was loaded.
static bool kernelSaysForked() {
  SystemFile status("/proc/self", "stat");
  // The flags are the seventh field after the parenthesised name.
  const char *field = strrchr(status.text, ')');
  for (int skipped = 0; field && skipped < 7; ++skipped)
    field = strchr(field + 1, ' ');
  constexpr unsigned forkedWithoutExec = 0x40;
  return field && numberAt(field + 1) & forkedWithoutExec;
}

/// In a forked child libgomp waits forever for its parent's threads.
static bool canUseThreads() {
  enum Verdict : uint8_t { Unknown, Yes, No };
  static std::atomic<Verdict> verdict;
  if (getpid() != loadingProcess)
    return false;
  if (verdict == Unknown)
    verdict = kernelSaysForked() ? No : Yes;
  return verdict == Yes;
}

/// OpenMP counts the host's cores. More threads than a container's quota would
/// spend it on spinning, and then all be stopped.
static int defaultThreads() {
  static std::atomic<int> quota;
  if (quota == 0)
    quota = getenv("OMP_NUM_THREADS") ? maxThreads : readCpuQuota("");
  return std::min<int>(omp_get_max_threads(), quota);
}

/// If libgomp were unloaded with this library, its idle threads would crash.
/// Even with none, it would leak a few bytes each time.
static void pinLibgomp() {
  static std::atomic<bool> isPinned;
  if (!isPinned && !isPinned.exchange(true))
    dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

int pool::available(int wanted) {
  pinLibgomp();
  if (wanted == 1 || omp_in_parallel() || !canUseThreads())
    return 1;
  wanted = std::min(wanted ? wanted : defaultThreads(), maxThreads);
  return wanted == 1 ? 1 : affordableThreads(wanted);
}

int pool::fork(void (*body)(void *), void *data, int threads) {
  GOMP_parallel_start(body, data, threads);
  return omp_get_num_threads();
}

int pool::threadNumber() { return omp_get_thread_num(); }

void pool::join() { GOMP_parallel_end(); }
