//===- Instance.h - One copy of a library's state ---------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_LIBRARY_INSTANCE_H
#define THUNDERC_RUNTIME_LIBRARY_INSTANCE_H

#include "Library/Library.h"

#include <atomic>

/// An array of its tensors follows it in memory.
struct thunderc_instance {
  thunderc_value *tensors() {
    return reinterpret_cast<thunderc_value *>(this + 1);
  }
  /// All their elements, as a row of bytes.
  thunderc_tensor row() const {
    return {.data = memory,
            .device = device,
            .ndim = 1,
            .dtype = {THUNDERC_DTYPE_UINT, 8, 1},
            .shape = &bytes};
  }

  const thunderc::runtime::Library *owner;
  /// How many tensors `get_state` has given out that are not yet released.
  std::atomic<int64_t> loans;
  /// Whether a Lease holds it. Only the holder may touch the fields below.
  std::atomic<bool> isInUse;
  /// False until the tensors first have values.
  bool isReady;
  /// Whether the bound on its static caches may be wrong, so that
  /// `Library::measurer` has to run before the next call.
  bool isStale;
  /// Null until the first use.
  void *memory;
  int64_t bytes;
  thunderc_device device;
};

namespace thunderc::runtime {

/// For calls that name no instance. The first of them makes it.
inline std::atomic<thunderc_instance *> defaultInstance;

/// An instance's tensors, with no data. With a measurer, the last is the bound.
inline std::span<const thunderc_value> describeState() {
  const thunderc_signature &signature = chosen->initializer->signature;
  return {signature.results, signature.num_results};
}

/// Null after a failure.
thunderc_instance *createInstance(Call &call);
void destroyInstance(thunderc_instance *instance);
/// `instance`, or if that is null the default one. Null after a failure.
thunderc_instance *orDefault(Call &call, thunderc_instance *instance);

/// Exclusive use of an instance, like a lock that is only tried: if the
/// instance is taken, the call fails. `prepare`, `allocate` and `reset` do
/// nothing after a failure, and all functions return the call's status.
class Lease {
public:
  Lease(Call &call, thunderc_instance *given);
  explicit Lease(Call &call)
      : Lease(call, call.given(&thunderc_context::instance)) {}
  Lease(const Lease &) = delete;
  Lease &operator=(const Lease &) = delete;
  ~Lease() {
    if (instance)
      instance->isInUse.store(false, std::memory_order_release);
  }

  /// Gives the instance memory if it has none, and fixes the call's device.
  thunderc_status allocate();
  thunderc_status reset();
  /// Resets an instance that has never been used.
  thunderc_status prepare() {
    return allocate() || instance->isReady ? call.status : reset();
  }
  /// Binds the state to an entry's slots, and runs the entry.
  thunderc_status run(Invocation &invocation);
  /// Runs the initializer or the measurer.
  thunderc_status runOwn(const Entry &entry, std::span<thunderc_value> results);

  thunderc_instance *instance = nullptr;

private:
  void layOut();

  Call &call;
};

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_LIBRARY_INSTANCE_H
