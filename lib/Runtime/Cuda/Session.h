//===- Session.h - One call on a GPU ----------------------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CUDA_SESSION_H
#define THUNDERC_RUNTIME_CUDA_SESSION_H

#include "Gpu.h"

namespace thunderc::runtime::cuda {

/// Lives while the GPU's context is current. All work goes to the call's
/// stream, and only a copy to or from the host waits for it. Failures go to
/// Call::fail, and after the first these functions do nothing.
class Session {
public:
  Session(Call &call, Gpu &gpu) : call(call), gpu(gpu) {}
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;

  thunderc_status execute();
  /// Until all work so far is done.
  void wait();

  /// Device memory until the call ends, or null. Once for each use.
  char *borrow(Scratch::Use use, size_t bytes);
  /// Device memory for a result, or null.
  void *allocate(size_t bytes) { return gpu.allocate(call, bytes); }

  // Copies.cpp. As in Strided.h, for tensors on the device or the host.
  void copyElements(const thunderc_tensor &to, const thunderc_tensor &from);
  bool haveSameBits(const thunderc_tensor &a, const thunderc_tensor &b);
  void flipSigns(const thunderc_tensor &tensor, uint32_t flags);
  /// After either, the host's memory is the caller's again.
  void upload(char *to, const char *from, size_t bytes);
  void download(void *to, const void *from, size_t bytes);

  Call &call;
  Gpu &gpu;
  bool hasLaunched = false;

private:
  struct Loan {
    char *data;
    size_t bytes;
    /// Null if the memory belongs to a graph.
    Block *block;
  };

  bool isCapturing();
  bool mayWait();
  void checkWorkspace();
  bool isStaging(const char *address) const;
  bool mayFillGaps(const thunderc_tensor &tensor) const;

  Loan loans[Scratch::NumUses] = {};
};

/// Finds the call's GPU, and unless it has no data, executes it in a session.
thunderc_status execute(Call &call);
/// Frees what Session::allocate returned.
void release(const thunderc_tensor &result);

} // namespace thunderc::runtime::cuda

/// Runs a kernel on a line of blocks. Each of `values` is a parameter itself.
extern "C" void thunderc_rt_cuda_launch(thunderc::runtime::Call *call,
                                        int32_t kernel, int64_t blocks,
                                        int32_t threads, int32_t sharedBytes,
                                        void **values, int32_t count);

#endif // THUNDERC_RUNTIME_CUDA_SESSION_H
