//===- Threads.cpp - Running a kernel on several threads ------------------===//
//
// The threads are OpenMP's. PyTorch loads the same library, so the two share a
// pool instead of fighting over the cores.
//
//===----------------------------------------------------------------------===//

#include "Call.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>
#include <xmmintrin.h>

using namespace thunderc::runtime;

extern "C" {
void GOMP_parallel(void (*body)(void *), void *data, unsigned threads,
                   unsigned flags);
int omp_get_max_threads();
int omp_get_num_threads();
int omp_get_thread_num();
int omp_in_parallel();
}

/// libgomp ends the process if it cannot start the threads that it is asked
/// for.
static constexpr int mostThreads = 1024;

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

static int chooseThreads(const Call &call) {
  int wanted = call.requestedThreads();
  if (wanted == 1 || omp_in_parallel() || !canUseThreads())
    return 1;
  return std::min(wanted ? wanted : omp_get_max_threads(), mostThreads);
}

namespace {
using Kernel = void (*)(void **buffers, int64_t begin, int64_t end);

struct Work {
  Kernel kernel;
  void **buffers;
  int64_t tasks;
  /// The caller's rounding and denormal modes, without which results would
  /// depend on the thread that computed them.
  unsigned floatModes;
};
} // namespace

static void runShare(void *data) {
  const Work &work = *static_cast<Work *>(data);
  int64_t thread = omp_get_thread_num(), threads = omp_get_num_threads();
  int64_t each = work.tasks / threads, left = work.tasks % threads;
  int64_t begin = thread * each + std::min(thread, left);
  int64_t end = begin + each + (thread < left);
  if (begin == end)
    return;
  unsigned ownModes = _mm_getcsr();
  bool differ = (ownModes ^ work.floatModes) & ~_MM_EXCEPT_MASK;
  if (differ)
    _mm_setcsr(work.floatModes);
  work.kernel(work.buffers, begin, end);
  if (differ)
    _mm_setcsr(ownModes);
}

/// Runs the tasks from 0 up to `tasks`, a contiguous share on each thread.
extern "C" void thunderc_rt_parallel(Call *call, Kernel kernel, void **buffers,
                                     int64_t tasks) {
  if (tasks > 1 && !call->threads)
    call->threads = chooseThreads(*call);
  if (tasks > 1 && call->threads > 1) {
    // The whole team even for few tasks: libgomp ends the threads that a
    // smaller team leaves out, and has to start them again for the next kernel.
    Work work = {kernel, buffers, tasks, _mm_getcsr()};
    GOMP_parallel(runShare, &work, call->threads, 0);
  } else if (tasks > 0) {
    kernel(buffers, 0, tasks);
  }
}
