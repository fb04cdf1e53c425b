//===- Api.h - The driver, opened at run time -------------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CUDA_API_H
#define THUNDERC_RUNTIME_CUDA_API_H

#include "Core/Call.h"
#include "Structs.h"

#include <dlfcn.h>
#include <pthread.h>

namespace thunderc::runtime::cuda {

#define CONSTANT(name, value, original) constexpr int name = value;
#define DRIVER_FUNCTION(name, suffix, ...) inline int (*name)(__VA_ARGS__);
#define RECENT_FUNCTION DRIVER_FUNCTION
#include "Api.def"

/// Whether an open driver has the recent functions.
inline bool isDriverRecent;

/// Sets the driver's functions and initialises it, unless that is done.
thunderc_status openDriver(Call &call);

/// False until `openDriver` succeeds, and again in the child of a fork.
bool isDriverOpen();
/// How many GPUs an open driver has.
int countGpus();

/// Returns whether `status` is a success. If not, the call fails with
/// "cannot ACTION: REASON".
bool check(Call &call, int status, const char *action);

/// Notes `name` in `missing` if `library` lacks it.
template <typename Function>
void lookUp(Function *&function, void *library, const char *name,
            const char *&missing) {
  function = reinterpret_cast<Function *>(dlsym(library, name));
  if (!function)
    missing = name;
}

/// Zeroed. Null on failure.
template <typename T>
T *allocateOnHost(Call &call, size_t count) {
  size_t bytes = count * sizeof(T);
  if (void *memory = allocate(bytes))
    return static_cast<T *>(memset(memory, 0, bytes));
  call.fail(THUNDERC_OUT_OF_MEMORY, "out of memory");
  return nullptr;
}

/// Like std::mutex, which would need the C++ library. All zeros is unlocked.
class Mutex {
public:
  void lock() { pthread_mutex_lock(&mutex); }
  void unlock() { pthread_mutex_unlock(&mutex); }

private:
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
};

} // namespace thunderc::runtime::cuda

#endif // THUNDERC_RUNTIME_CUDA_API_H
