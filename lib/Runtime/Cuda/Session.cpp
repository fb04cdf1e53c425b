//===- Session.cpp - One call on a GPU ------------------------------------===//

#include "Session.h"

using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

/// What cuBLAS asks for from Hopper on, and before.
static constexpr size_t largeBlasBytes = 32 << 20, smallBlasBytes = 4 << 20;
/// So many streams can multiply at once.
static constexpr int blasWorkspaces = 4;

bool Session::isCapturing() {
  int state = notCapturing;
  if (!captures)
    captures = check(call, cuStreamIsCapturing(call.stream(), &state),
                     "use the stream") &&
               state != notCapturing;
  return *captures;
}

/// Fails rather than wait on a capturing stream, which would spoil the capture.
bool Session::mayWait() {
  if (isCapturing())
    call.fail(THUNDERC_DEVICE_ERROR,
              "this call cannot be captured in a CUDA graph: the host has to "
              "read a value, or to copy a tensor that is on the host");
  return !call.status;
}

void Session::wait() {
  if (mayWait() &&
      check(call, cuStreamSynchronize(stream()), "wait for a kernel"))
    settleVerdict();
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
  } else if (!call.status &&
             (loan.block = gpu.pools[use].borrow(call, gpu, bytes))) {
    data = loan.block->data;
  }
  loan.bytes = data ? bytes : 0;
  return loan.data = static_cast<char *>(data);
}

const Block *Session::blasWorkspace() {
  if (!blasBlock && !isCapturing() && !call.status)
    blasBlock = gpu.blas->workspaces.borrow(
        call, gpu, gpu.arch >= 90 ? largeBlasBytes : smallBlasBytes,
        blasWorkspaces);
  return blasBlock;
}

thunderc_status Session::run(void (*work)(void *), void *data) {
  checkWorkspace();
  call.session = this;
  if (!call.status)
    work(data);
  call.session = nullptr;
  flush();
  if (blasBlock)
    gpu.blas->workspaces.giveBack(call, blasBlock);
  for (Scratch::Use use : {Scratch::Staging, Scratch::Workspace}) {
    if (loans[use].block)
      gpu.pools[use].giveBack(call, loans[use].block);
    else if (loans[use].data)
      check(call, cuMemFreeAsync(loans[use].data, call.stream()),
            "free the graph's scratch memory");
  }
  awaitVerdict();
  return call.status;
}

thunderc_status cuda::run(Call &call, void (*work)(void *), void *data) {
  Gpu *gpu = Gpu::open(call);
  if (!gpu || !work)
    return call.status;
  call.device = {THUNDERC_DEVICE_CUDA, gpu->ordinal};
  ContextScope scope(*gpu);
  return scope.check(call) ? Session(call, *gpu).run(work, data) : call.status;
}

void cuda::release(void *data, thunderc_device device) {
  if (!isDriverOpen())
    return;
  ContextScope scope(Gpu::at(device.id));
  // This waits for the kernels that may still be using it.
  if (scope.status == 0)
    cuMemFree(data);
}

/// Waits for the stream, and copies to the host. The program has to return if
/// this gives anything but 0, as it does once a check has failed.
extern "C" int32_t thunderc_rt_cuda_fetch(Call *call, void *host,
                                          const void *device, int64_t bytes) {
  call->session->download(host, device, bytes);
  return call->status;
}

/// Returns the device's copy of `data`.
extern "C" void *thunderc_rt_cuda_constant(Call *call, int32_t index,
                                           const void *data, int64_t bytes) {
  return call->status ? nullptr
                      : call->session->gpu.constant(*call, index, data, bytes);
}
