//===- Verdict.h - What the GPU's checks have found -------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CUDA_VERDICT_H
#define THUNDERC_RUNTIME_CUDA_VERDICT_H

#include "Api.h"

#include <atomic>

namespace thunderc::runtime::cuda {

/// Lies in host memory that kernels can write. CodeGen/Cuda/Checks.cpp knows
/// the first three fields.
struct Verdict {
  /// Of the first check that failed, or null. Its first byte is the kind of
  /// failure. It is written after `value`, and before `ticket`.
  std::atomic<const char *> message;
  int64_t value;
  /// The number that the last kernel to report was given.
  std::atomic<int64_t> ticket;

  /// Where kernels see this.
  void *onDevice;
  Verdict *next;
};

/// The verdicts of one library on one GPU.
class Verdicts {
public:
  /// A blank one, for a call that will wait for it. Null on failure.
  Verdict *borrow(Call &call);
  void giveBack(Verdict *verdict);
  /// The one that all of the caller's graphs report to. Null on failure.
  Verdict *ofGraphs(Call &call);
  /// Fails the call as the first of those graphs' checks did, and forgets that.
  void takeFromGraphs(Call &call);
  void clear();

private:
  Mutex mutex;
  Verdict *idle = nullptr, *captured = nullptr;
};

} // namespace thunderc::runtime::cuda

#endif // THUNDERC_RUNTIME_CUDA_VERDICT_H
