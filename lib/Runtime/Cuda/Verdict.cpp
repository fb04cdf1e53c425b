//===- Verdict.cpp - What the GPU's checks have found ---------------------===//

#include "Session.h"

#include <mutex>
#include <utility>

using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

/// How often to look for the verdict before asking whether the GPU has failed.
static constexpr int looksPerQuery = 512;

static Verdict *create(Call &call) {
  constexpr const char *action = "allocate memory for the checks' verdict";
  void *memory = nullptr;
  if (!check(call, cuMemHostAlloc(&memory, sizeof(Verdict), mappedMemory),
             action))
    return nullptr;
  auto *verdict = static_cast<Verdict *>(memset(memory, 0, sizeof(Verdict)));
  if (check(call, cuMemHostGetDevicePointer(&verdict->onDevice, memory, 0),
            action))
    return verdict;
  cuMemFreeHost(memory);
  return nullptr;
}

/// Returns whether there was a failure.
static bool report(Call &call, const Verdict &verdict) {
  const char *message = verdict.message;
  if (message)
    thunderc_rt_fail(&call, message[0], message + 1, verdict.value);
  return message != nullptr;
}

Verdict *Verdicts::borrow(Call &call) {
  std::lock_guard lock(mutex);
  return idle ? std::exchange(idle, idle->next) : create(call);
}

void Verdicts::giveBack(Verdict *verdict) {
  verdict->message = nullptr;
  verdict->ticket = 0;
  std::lock_guard lock(mutex);
  verdict->next = std::exchange(idle, verdict);
}

Verdict *Verdicts::ofGraphs(Call &call) {
  std::lock_guard lock(mutex);
  return captured ? captured : captured = create(call);
}

void Verdicts::takeFromGraphs(Call &call) {
  std::lock_guard lock(mutex);
  if (captured && report(call, *captured))
    captured->message = nullptr;
}

void Verdicts::clear() {
  if (captured)
    cuMemFreeHost(captured);
  while (idle)
    cuMemFreeHost(std::exchange(idle, idle->next));
}

void Session::launchCheck(const Kernel &kernel, uint64_t *values,
                          int32_t count) {
  if (!verdict && !isCapturing() && !call.status)
    verdict = gpu.verdicts.borrow(call);
  Verdict *target = isCapturing() ? gpu.verdicts.ofGraphs(call) : verdict;
  if (call.status)
    return;
  values[0] = reinterpret_cast<uintptr_t>(target->onDevice);
  values[1] = ++tickets;
  launch(kernel, 1, 1, 0, values, count);
}

void Session::readVerdict() {
  if (verdict)
    report(call, *verdict);
}

/// Tickets restart, so that each iteration of a loop can replay one graph.
void Session::settleVerdict() {
  readVerdict();
  if (verdict)
    verdict->ticket = tickets = 0;
}

/// The kernels after the last check may go on, and so overlap the next call.
void Session::awaitVerdict() {
  if (!verdict)
    return;
  // After a failure, the last ticket may never have been launched.
  int status = call.status ? cuStreamSynchronize(call.stream()) : notReady;
  for (int looks = 1; status == notReady && verdict->ticket != tickets;
       ++looks) {
    __builtin_ia32_pause();
    if (looks == looksPerQuery) {
      looks = 0;
      status = cuStreamQuery(call.stream());
    }
  }
  readVerdict();
  if (status != notReady)
    check(call, status, "wait for a kernel");
  gpu.verdicts.giveBack(verdict);
}

/// Launches a kernel that reports some checks. The first two of `values` are
/// left for the verdict's address and the ticket.
extern "C" void thunderc_rt_cuda_check(Call *call, int32_t kernel,
                                       uint64_t *values, int32_t count) {
  Session &session = *call->session;
  session.launchCheck(session.gpu.kernel(kernel), values, count);
}

thunderc_status cuda::takeVerdict(Call &call) {
  if (!isDriverOpen())
    return call.status;
  for (int ordinal = 0; ordinal < maxGpus && !call.status; ++ordinal)
    Gpu::at(ordinal).verdicts.takeFromGraphs(call);
  return call.status;
}
