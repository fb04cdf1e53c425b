//===- Session.cpp - One call on a GPU ------------------------------------===//

#include "Session.h"
#include "thunderc/Runtime/Text.h"

#include <cinttypes>
#include <utility>

using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

bool Session::isCapturing() {
  int state = notCapturing;
  return check(call, cuStreamIsCapturing(call.stream(), &state),
               "use the stream") &&
         state != notCapturing;
}

/// Fails rather than wait on a capturing stream, which would spoil the capture.
bool Session::mayWait() {
  if (isCapturing())
    call.fail(THUNDERC_DEVICE_ERROR,
              "this call cannot be captured in a CUDA graph: the host has to "
              "check or return a value, or to copy a tensor that is on the "
              "host or has other strides");
  return !call.status;
}

void Session::wait() {
  if (mayWait())
    check(call, cuStreamSynchronize(call.stream()), "wait for a kernel");
}

/// A kernel that touched the host's memory would ruin the context.
void Session::checkWorkspace() {
  void *workspace = call.givenWorkspace();
  if (!workspace || call.workspaceBytes == 0)
    return;
  int ordinal = -1;
  bool isKnown =
      cuPointerGetAttribute(&ordinal, pointerOrdinal, workspace) == 0;
  // Memory that a graph allocates need not exist until the graph runs.
  if (isKnown ? ordinal != gpu.ordinal : !isCapturing())
    call.fail(THUNDERC_INVALID_CONTEXT,
              "context: the workspace is not in the memory of cuda:%d",
              gpu.ordinal);
}

char *Session::borrow(Scratch::Use use, size_t bytes) {
  Loan &loan = loans[use];
  void *data = nullptr;
  // A graph may run at any time and on any stream, so it shares nothing.
  if (isCapturing()) {
    if (!check(call, cuMemAllocAsync(&data, bytes, call.stream()),
               "add scratch memory to the graph"))
      return nullptr;
  } else if (!call.status && (loan.block = gpu.borrow(call, use, bytes))) {
    data = loan.block->data;
  }
  loan.bytes = data ? bytes : 0;
  return loan.data = static_cast<char *>(data);
}

thunderc_status Session::execute() {
  checkWorkspace();
  call.session = this;
  if (!call.status)
    call.execute();
  call.session = nullptr;
  for (Scratch::Use use : {Scratch::Staging, Scratch::Workspace}) {
    if (loans[use].block)
      gpu.giveBack(call, use, loans[use].block);
    else if (loans[use].data)
      check(call, cuMemFreeAsync(loans[use].data, call.stream()),
            "free the graph's scratch memory");
  }
  return call.status;
}

thunderc_status cuda::execute(Call &call) {
  Gpu *gpu = Gpu::open(call);
  if (!gpu || !call.needsData)
    return call.status;
  ContextScope scope(*gpu);
  return scope.check(call) ? Session(call, *gpu).execute() : call.status;
}

void cuda::release(const thunderc_tensor &result) {
  if (!isDriverOpen())
    return;
  ContextScope scope(Gpu::at(result.device.id));
  if (scope.status != 0)
    return;
  // Kernels may still be writing to it, and freeing need not wait for them.
  cuCtxSynchronize();
  cuMemFree(result.data);
}

extern "C" void thunderc_rt_cuda_launch(Call *call, int32_t kernel,
                                        int64_t blocks, int32_t threads,
                                        int32_t sharedBytes, void **values,
                                        int32_t count) {
  if (call->status || blocks <= 0)
    return;
  const char *name = program.device->kernels[kernel].name;
  if (blocks > INT32_MAX) {
    call->fail(THUNDERC_DEVICE_ERROR,
               "cannot launch %s: %" PRId64 " blocks are too many for a grid",
               name, blocks);
    return;
  }
  // A launch takes at most 4 KB of parameters.
  void *parameters[512];
  for (int32_t index = 0; index < count; ++index)
    parameters[index] = &values[index];
  Session &session = *call->session;
  if (!session.gpu.allowSharedMemory(*call, kernel, sharedBytes))
    return;
  const Kernel &loaded = session.gpu.kernel(kernel);
  LaunchAttribute early{programmaticLaunch, {1}};
  LaunchConfig config{{static_cast<unsigned>(blocks), 1, 1},
                      {static_cast<unsigned>(threads), 1, 1},
                      static_cast<unsigned>(sharedBytes),
                      call->stream(),
                      &early,
                      1};
  // The first waits in full, so that all may read the arguments early.
  bool isEarly = std::exchange(session.hasLaunched, true) && loaded.startsEarly;
  if (int status =
          isEarly
              ? cuLaunchKernelEx(&config, loaded.function, parameters, nullptr)
              : cuLaunchKernel(loaded.function, blocks, 1, 1, threads, 1, 1,
                               sharedBytes, call->stream(), parameters,
                               nullptr))
    check(*call, status, Text().append("launch %s", name).get());
}

/// Waits for the stream, and copies to the host. After a failure it gives ones.
extern "C" void thunderc_rt_cuda_fetch(Call *call, void *host,
                                       const void *device, int64_t bytes) {
  call->session->download(host, device, bytes);
  if (call->status)
    memset(host, 1, bytes);
}

/// Returns the device's copy of `data`.
extern "C" void *thunderc_rt_cuda_constant(Call *call, int32_t index,
                                           const void *data, int64_t bytes) {
  return call->status ? nullptr
                      : call->session->gpu.constant(*call, index, data, bytes);
}
