//===- Call.h - What all parts of a call share ------------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CORE_CALL_H
#define THUNDERC_RUNTIME_CORE_CALL_H

#include "Core/Memory.h"
#include "thunderc/Runtime/Library.h"
#include "thunderc/Runtime/Values.h"

namespace thunderc::runtime {

namespace cuda {
class Session;
} // namespace cuda
class Team;

constexpr int maxGpus = 64;
constexpr thunderc_device host = {THUNDERC_DEVICE_CPU, 0};

/// One use of the C interface: its context, its status, its device and its
/// threads. Generated code passes it to each `thunderc_rt_` function.
struct Call {
  /// A context too small to hold a message fails the call from the start.
  Call(const Library &library, thunderc_context *context)
      : library(library), context(context) {
    if (context && !covers(context, &thunderc_context::observer))
      status = THUNDERC_INVALID_CONTEXT;
  }

  /// Records the call's first failure, ignores later ones, and returns
  /// `status`.
  [[gnu::format(printf, 3, 4), gnu::cold]] thunderc_status
  fail(thunderc_status failure, const char *format, ...);
  /// "cannot allocate BYTES bytes for PURPOSE"
  [[gnu::cold]] thunderc_status failToAllocate(size_t bytes,
                                               const char *purpose);
  /// Host memory to pass to `free`. If there is none, the call fails.
  void *allocate(size_t bytes, const char *purpose);

  /// A field of the context, or null if that is too old to have it.
  template <typename T>
  T *given(T *thunderc_context::*field) const {
    return context && covers(context, field) ? context->*field : nullptr;
  }
  bool isObserved() const { return context && context->observe; }
  bool hasFlag(uint32_t flag) const { return context && context->flags & flag; }
  void *stream() const { return context ? context->stream : nullptr; }
  void *givenWorkspace() const {
    return context ? context->workspace : nullptr;
  }
  /// Ends the parallel region, if one is open. The next large kernel opens
  /// another.
  void releaseThreads() {
    if (team)
      dismissTeam(*team);
    team = nullptr;
    threads = 0;
  }

  const Library &library;
  thunderc_context *const context;
  thunderc_status status = THUNDERC_OK;
  /// The entry, once its code has started.
  const Entry *running = nullptr;
  size_t workspaceBytes = 0;
  thunderc_weights *weights = nullptr;

  /// The GPU that any of the caller's tensors is on, and that tensor's label.
  /// Results are allocated here.
  thunderc_device location = host;
  const char *locatedBy = nullptr;
  /// Where the code runs. An instance's state may fix that beforehand.
  thunderc_device device = host;
  cuda::Session *session = nullptr;

  /// How many threads this call uses; 0 until that is first needed.
  int threads = 0;
  /// Null while the call uses one thread.
  Team *team = nullptr;
  /// A pointer, so that a library that needs no threads does not link libgomp.
  void (*dismissTeam)(Team &team) = nullptr;
  Scratch teamMemory{Scratch::Threads};
  /// The most tasks of any kernel since the observer's last event.
  int64_t mostTasks = 1;
  /// For a context with no generator. It has a seed once its offset is not 0.
  thunderc_generator generator = {};
};

} // namespace thunderc::runtime

/// Generated code returns what this returns. `{}` in `message` is `value`.
extern "C" int32_t thunderc_rt_fail(thunderc::runtime::Call *call, int32_t kind,
                                    const char *message, int64_t value);

#endif // THUNDERC_RUNTIME_CORE_CALL_H
