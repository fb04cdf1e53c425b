//===- Pool.cpp - OpenMP's threads ----------------------------------------===//
//
// PyTorch loads libgomp too, so the two share a pool instead of fighting over
// the cores. The rest of this folder keeps libgomp from hanging or aborting.
//
//===----------------------------------------------------------------------===//

#include "../Pool.h"
#include "Quota.h"
#include "ThreadLimit.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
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
  char status[512] = "";
  int file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return false;
  ssize_t length = read(file, status, sizeof(status) - 1);
  close(file);
  // The flags are the seventh field after the parenthesised name.
  const char *field = length > 0 ? strrchr(status, ')') : nullptr;
  for (int skipped = 0; field && skipped < 7; ++skipped)
    field = strchr(field + 1, ' ');
  unsigned flags = 0;
  for (; field && field[1] >= '0' && field[1] <= '9'; ++field)
    flags = flags * 10 + (field[1] - '0');
  constexpr unsigned forkedWithoutExec = 0x40;
  return flags & forkedWithoutExec;
}

/// In a forked child libgomp waits forever for its parent's threads.
static bool canUseThreads() {
  enum Verdict : uint8_t { Unknown, Yes, No };
  static std::atomic<Verdict> verdict;
  if (getpid() != loadingProcess)
    return false;
  if (verdict == Unknown) {
    // Its idle threads would crash if libgomp were unloaded with this library.
    dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    verdict = kernelSaysForked() ? No : Yes;
  }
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

int pool::available(int wanted) {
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
