//===- Parallel.h - Running a kernel on several threads ---------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_THREADS_PARALLEL_H
#define THUNDERC_RUNTIME_THREADS_PARALLEL_H

#include "Core/Call.h"
#include "Threads/Team.h"

namespace thunderc::runtime {

/// Runs the tasks from 0 up to `tasks`, in ranges, on the call's threads.
extern "C" void thunderc_rt_parallel(Call *call, Team::Kernel kernel,
                                     void **buffers, int64_t tasks);

/// A kernel that is too small to share out.
struct Job {
  Team::Kernel kernel;
  void **buffers;
  int64_t tasks;
};
static_assert(sizeof(Job) == 3 * sizeof(void *), "CodeGen's wordsPerJob");

/// Runs independent jobs at once, each on one thread.
extern "C" void thunderc_rt_side_by_side(Call *call, const Job *jobs,
                                         int64_t count);

/// `thunderc_rt_parallel` for the runtime's own code, which gets each task's
/// number.
template <typename Task>
void parallelFor(Call &call, int64_t tasks, Task task) {
  auto kernel = [](void **closure, int64_t begin, int64_t end) {
    for (; begin < end; ++begin)
      (*reinterpret_cast<Task *>(closure))(begin);
  };
  thunderc_rt_parallel(&call, kernel, reinterpret_cast<void **>(&task), tasks);
}

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_THREADS_PARALLEL_H
