//===- Parallel.cpp - Running a kernel on several threads -----------------===//

#include "Parallel.h"
#include "Pool.h"

#include <algorithm>

using namespace thunderc::runtime;

static void serve(void *team) {
  static_cast<Team *>(team)->serve(pool::threadNumber());
}

/// The team lasts until the program returns, so that a call forks and joins
/// once, however many kernels it has.
static void assemble(Call &call) {
  call.threads = pool::available(call.context ? call.context->threads : 0);
  if (call.threads == 1 ||
      !call.teamMemory.borrow(Team::bytesFor(call.threads)))
    return;
  call.team = Team::create(call.teamMemory.data(), call.threads);
  call.dismissTeam = [](Team &team) {
    team.dismiss();
    pool::join();
  };
  // It asks for all threads even if this kernel has few tasks. libgomp ends the
  // threads that a smaller team leaves out, and a larger one has to start them
  // again.
  call.team->limit(pool::fork(serve, call.team, call.threads));
}

void thunderc::runtime::thunderc_rt_side_by_side(Call *call, const Job *jobs,
                                                 int64_t count) {
  parallelFor(*call, count, [jobs](int64_t number) {
    if (const Job &job = jobs[number]; job.tasks > 0)
      job.kernel(job.buffers, 0, job.tasks);
  });
}

void thunderc::runtime::thunderc_rt_parallel(Call *call, Team::Kernel kernel,
                                             void **buffers, int64_t tasks) {
  call->mostTasks = std::max(call->mostTasks, tasks);
  if (tasks > 1 && !call->threads)
    assemble(*call);
  if (tasks > 1 && call->team)
    call->team->run(kernel, buffers, tasks);
  else if (tasks > 0)
    kernel(buffers, 0, tasks);
}
