//===- Session.h - One call on a GPU ----------------------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CUDA_SESSION_H
#define THUNDERC_RUNTIME_CUDA_SESSION_H

#include "Gpu.h"

#include <optional>

namespace thunderc::runtime::cuda {

/// Lives while the GPU's context is current. All work goes to the call's
/// stream, and only a copy to or from the host waits for it. Failures go to
/// Call::fail, and after the first these functions do nothing.
class Session {
public:
  Session(Call &call, Gpu &gpu) : call(call), gpu(gpu) {}
  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;

  thunderc_status run(void (*work)(void *), void *data);
  /// Until all work so far is done. A check that has failed then fails the
  /// call.
  void wait();
  bool isCapturing();

  /// Device memory until the call ends, or null. Once for each use.
  char *borrow(Scratch::Use use, size_t bytes);
  /// The same for cuBLAS. Null also where that is to find its own.
  const Block *blasWorkspace();

  // Commands.cpp
  /// Each of `values` is a parameter itself, of 8 bytes.
  void record(Command command, const void *values);
  void launch(const Kernel &kernel, int64_t blocks, int32_t threads,
              int32_t sharedBytes, const void *values, int32_t count);
  /// Puts the recorded commands on the stream.
  void flush();

  // Verdict.cpp
  void launchCheck(const Kernel &kernel, uint64_t *values, int32_t count);

  // Copies.cpp. As in Strided.h, for tensors on the device or the host.
  void copyElements(const thunderc_tensor &to, const thunderc_tensor &from);
  bool haveSameBits(const thunderc_tensor &a, const thunderc_tensor &b);
  /// After either, the host's memory is the caller's again.
  void upload(char *to, const char *from, size_t bytes);
  void download(void *to, const void *from, size_t bytes);

  // Rearrange.cpp. The same, for tensors on the device.
  void flipSigns(const thunderc_tensor &tensor, uint32_t flags);

  Call &call;
  Gpu &gpu;

private:
  struct Loan {
    char *data;
    size_t bytes;
    /// Null if the memory belongs to a graph.
    Block *block;
  };

  /// The stream, for work that is to follow all that was recorded.
  void *stream() {
    flush();
    return call.stream();
  }
  bool mayWait();
  void checkWorkspace();
  bool isStaging(const char *address) const;
  bool mayFillGaps(const thunderc_tensor &tensor) const;
  void rearrange(const thunderc_tensor &to, const thunderc_tensor &from);
  /// Fails the call if a check has failed by now.
  void readVerdict();
  /// The same, when the stream is idle.
  void settleVerdict();
  /// The same, once all checks have been made.
  void awaitVerdict();

  std::optional<bool> captures;
  Loan loans[Scratch::NumUses] = {};
  Block *blasBlock = nullptr;

  /// Holds `pending`. The host's pool of workspaces has no other use here.
  Scratch listMemory{Scratch::Workspace};
  Commands pending = {};
  /// Whether `pending` ends with a step of the program's.
  bool isInProgram = false;

  /// Null until there is a check to wait for.
  Verdict *verdict = nullptr;
  int64_t tickets = 0;
};

/// Finds the call's GPU. Unless `work` is null, it runs that in a session
/// there.
thunderc_status run(Call &call, void (*work)(void *), void *data);
/// Frees what Gpu::allocate returned.
void release(void *data, thunderc_device device);
/// thunderc_library::take_verdict
thunderc_status takeVerdict(Call &call);

} // namespace thunderc::runtime::cuda

/// Runs a kernel on a line of blocks. Each of `values` is a parameter itself.
extern "C" void thunderc_rt_cuda_launch(thunderc::runtime::Call *call,
                                        int32_t kernel, int64_t blocks,
                                        int32_t threads, int32_t sharedBytes,
                                        void **values, int32_t count);

#endif // THUNDERC_RUNTIME_CUDA_SESSION_H
