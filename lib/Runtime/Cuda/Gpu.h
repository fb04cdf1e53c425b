//===- Gpu.h - What a library keeps on each GPU -----------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CUDA_GPU_H
#define THUNDERC_RUNTIME_CUDA_GPU_H

#include "Api.h"

#include <atomic>

namespace thunderc::runtime::cuda {

/// Device memory that calls take turns to use.
struct Block {
  void *data;
  size_t capacity;
  /// Follows the work of the last call that used it, on that call's stream.
  void *lastUse;
  Block *next;
};

struct Kernel {
  void *function;
  /// Whether it may be launched to start before the kernel before it ends.
  bool startsEarly;
  /// The dynamic shared memory that the driver has been told to allow it.
  std::atomic<int32_t> sharedBytes;
};

class Gpu {
public:
  /// The GPU that the call's tensors lie on, or else that of the current
  /// context, or else the first. Null on failure.
  static Gpu *open(Call &call);
  /// One that `open` has returned.
  static Gpu &at(int ordinal);
  /// Frees all that was kept between calls.
  void close();

  /// The rest need `context` to be current.
  const Kernel &kernel(int index) const { return kernels[index]; }
  /// To be called before a launch with dynamic shared memory.
  bool allowSharedMemory(Call &call, int index, int32_t bytes);
  /// Returns `kept`, which the first to ask fills. Null on failure.
  void *upload(Call &call, void *&kept, const void *data, size_t bytes);
  void *constant(Call &call, int index, const void *data, size_t bytes) {
    return upload(call, constants[index], data, bytes);
  }
  /// Null on failure.
  void *allocate(Call &call, size_t bytes) const;
  /// Memory that the work which follows on the call's stream has to itself.
  /// Null on failure.
  Block *borrow(Call &call, Scratch::Use use, size_t bytes);
  void giveBack(Call &call, Scratch::Use use, Block *block);

  int ordinal = 0;
  /// The primary context, which PyTorch and the CUDA runtime use too.
  void *context = nullptr;
  /// Stands for an empty buffer, of which a kernel with symbolic sizes may load
  /// and discard the first element.
  void *nothing = nullptr;
  /// A cuBLAS handle holds a stream, so it serves one call at a time.
  void *blas = nullptr;
  Mutex blasMutex;

private:
  bool prepare(Call &call);
  bool loadKernels(Call &call, int device);
  int load(const DeviceImage &image);
  void unload();
  void keep(Scratch::Use use, Block *block);

  std::atomic<bool> isReady = false;
  /// Guards what is made once, and `idle`.
  Mutex mutex;
  Kernel *kernels = nullptr;
  void **modules = nullptr, **constants = nullptr;
  Block *idle[Scratch::NumUses] = {};
};

/// Makes a GPU's context current for a while, and then restores the caller's.
class ContextScope {
public:
  explicit ContextScope(const Gpu &gpu)
      : status(cuCtxPushCurrent(gpu.context)) {}
  ContextScope(const ContextScope &) = delete;
  ContextScope &operator=(const ContextScope &) = delete;
  ~ContextScope() {
    void *popped = nullptr;
    if (status == 0)
      cuCtxPopCurrent(&popped);
  }

  bool check(Call &call) const {
    return cuda::check(call, status, "use the GPU's context");
  }

  const int status;
};

} // namespace thunderc::runtime::cuda

#endif // THUNDERC_RUNTIME_CUDA_GPU_H
