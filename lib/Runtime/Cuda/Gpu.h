//===- Gpu.h - What a library keeps on each GPU -----------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CUDA_GPU_H
#define THUNDERC_RUNTIME_CUDA_GPU_H

#include "Blas.h"
#include "Graphs.h"
#include "Verdict.h"

namespace thunderc::runtime::cuda {

class Gpu {
public:
  /// The GPU that the call's tensors or its state lie on, or else that of the
  /// current context, or else the first. Null on failure.
  static Gpu *open(Call &call);
  /// One that `open` has returned.
  static Gpu &at(int ordinal);
  /// Frees all that was kept between calls.
  void close();

  /// The rest need `context` to be current.
  Kernel &kernel(int index) { return kernels[index]; }
  /// Raises the dynamic shared memory that a launch may ask for.
  bool allowSharedMemory(Call &call, Kernel &kernel, int32_t bytes);
  /// Sets `copier`, unless that is done.
  bool loadCopier(Call &call, const char *ptx, const char *name);
  /// Returns `kept`, which the first to ask fills. Null on failure.
  void *upload(Call &call, void *&kept, const void *data, size_t bytes);
  void *constant(Call &call, int index, const void *data, size_t bytes) {
    return upload(call, constants[index], data, bytes);
  }
  /// Null on failure.
  void *allocate(Call &call, size_t bytes) const;

  int ordinal = 0;
  /// As in 80 for sm_80.
  int arch = 0;
  /// The primary context, which PyTorch and the CUDA runtime use too.
  void *context = nullptr;
  /// Stands for an empty buffer, of which a kernel with symbolic sizes may load
  /// and discard the first element.
  void *nothing = nullptr;
  Kernel copier = {};
  Blas *blas = nullptr;
  Pool pools[Scratch::NumUses];
  Graphs graphs;
  Verdicts verdicts;

private:
  bool prepare(Call &call);
  bool loadKernels(Call &call);
  int load(const DeviceImage &image);
  void unload();

  std::atomic<bool> isReady = false;
  /// Guards what is made once.
  Mutex mutex;
  const DeviceProgram *code = nullptr;
  Kernel *kernels = nullptr;
  void **modules = nullptr, **constants = nullptr;
  void *copierModule = nullptr;
};

/// Makes a GPU's context current for a while, and then restores the caller's.
/// Meanwhile this thread may allocate and free, which would otherwise spoil any
/// capture in the process.
class ContextScope {
public:
  explicit ContextScope(const Gpu &gpu)
      : status(cuCtxPushCurrent(gpu.context)) {
    if (status == 0)
      cuThreadExchangeStreamCaptureMode(&mode);
  }
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope() {
    void *popped = nullptr;
    if (status != 0)
      return;
    cuThreadExchangeStreamCaptureMode(&mode);
    cuCtxPopCurrent(&popped);
  }

  bool check(Call &call) const {
    return cuda::check(call, status, "use the GPU's context");
  }

  const int status;

private:
  int mode = relaxedCapture;
};

} // namespace thunderc::runtime::cuda

#endif // THUNDERC_RUNTIME_CUDA_GPU_H
