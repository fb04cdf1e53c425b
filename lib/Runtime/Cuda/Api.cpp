//===- Api.cpp - The driver and cuBLAS, opened at run time ----------------===//

#include "Api.h"

#include <atomic>
#include <cxxabi.h>
#include <dlfcn.h>
#include <mutex>
#include <unistd.h>

using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

static constexpr thunderc_status unsupported = THUNDERC_UNSUPPORTED_MACHINE;

/// CUDA 12.3, the first whose graphs keep programmatic launches.
static constexpr int recentVersion = 12030;

static Mutex opening;
/// The process that has opened the driver, or is doing so.
static std::atomic<pid_t> owner;
/// Set last, when the driver is ready.
static std::atomic<int> numGpus;
static const char *(*cublasGetStatusString)(int status);

static bool isExiting;

/// Notes `name` in `missing` if `library` lacks it.
template <typename Function>
static void lookUp(Function *&function, void *library, const char *name,
                   const char *&missing) {
  function = reinterpret_cast<Function *>(dlsym(library, name));
  if (!function)
    missing = name;
}

static const char *explain(int status) {
  const char *text = nullptr;
  return cuGetErrorString(status, &text) == 0 ? text : "unknown error";
}

static thunderc_status startDriver(Call &call) {
  void *library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!library)
    return call.fail(unsupported,
                     "this library runs on a GPU, but there is no NVIDIA "
                     "driver (%s)",
                     dlerror());
  const char *missing = nullptr;
#define DRIVER_FUNCTION(name, suffix, ...)                                     \
  lookUp(name, library, #name suffix, missing);
#include "Api.def"
  if (missing)
    return call.fail(unsupported, "the NVIDIA driver is too old: it lacks %s",
                     missing);

#define RECENT_FUNCTION(name, suffix, ...)                                     \
  lookUp(name, library, #name suffix, missing);
#include "Api.def"
  int version = 0;
  isDriverRecent =
      !missing && cuDriverGetVersion(&version) == 0 && version >= recentVersion;

  int count = 0, status = cuInit(0);
  if (status == 0)
    status = cuDeviceGetCount(&count);
  if (status != 0 && status != noDevice)
    return call.fail(unsupported, "cannot start the NVIDIA driver: %s",
                     explain(status));
  if (count == 0)
    return call.fail(unsupported, "this library runs on a GPU, but the NVIDIA "
                                  "driver finds none");
  __cxxabiv1::__cxa_atexit([](void *) { isExiting = true; }, nullptr,
                           &isExiting);
  numGpus = count;
  return THUNDERC_OK;
}

thunderc_status cuda::openDriver(Call &call) {
  // Before the lock is taken, since a fork could leave that held.
  pid_t self = getpid(), first = owner;
  if (first == self && numGpus)
    return THUNDERC_OK;
  if (first != 0 && first != self)
    return call.fail(unsupported,
                     "a forked process cannot use the GPU once its parent has; "
                     "start it with exec, or Python's 'spawn'");
  owner = self;
  std::lock_guard lock(opening);
  thunderc_status status = numGpus ? THUNDERC_OK : startDriver(call);
  owner = status == THUNDERC_OK ? self : 0;
  return status;
}

bool cuda::isDriverOpen() { return numGpus && owner == getpid(); }

bool cuda::leaveDriver() {
  bool isUsable = isDriverOpen() && !isExiting;
  // This withdraws the exit handler, whose code is about to be unmapped.
  __cxxabiv1::__cxa_finalize(&isExiting);
  return isUsable;
}

int cuda::countGpus() { return numGpus; }

/// Prefers one that is loaded already, such as PyTorch's.
static void *findBlas() {
  static constexpr const char *names[] = {"libcublas.so.13", "libcublas.so.12",
                                          "/usr/local/cuda/lib64/libcublas.so"};
  for (int mode : {RTLD_LAZY | RTLD_NOLOAD, RTLD_LAZY})
    for (const char *name : names)
      if (void *library = dlopen(name, mode))
        return library;
  return nullptr;
}

thunderc_status cuda::openBlas(Call &call) {
  static bool isOpen;
  std::lock_guard lock(opening);
  if (isOpen)
    return THUNDERC_OK;
  void *library = findBlas();
  if (!library)
    return call.fail(unsupported,
                     "this library needs cuBLAS, but libcublas.so.13 and "
                     "libcublas.so.12 are not on the library path");
  const char *missing = nullptr;
#define BLAS_FUNCTION(name, suffix, ...)                                       \
  lookUp(name, library, #name suffix, missing);
#include "Api.def"
  lookUp(cublasGetStatusString, library, "cublasGetStatusString", missing);
  if (missing)
    return call.fail(unsupported, "cuBLAS is too old: it lacks %s", missing);
  isOpen = true;
  return THUNDERC_OK;
}

static void report(Call &call, bool isMemory, const char *action,
                   const char *reason) {
  call.fail(isMemory ? THUNDERC_OUT_OF_MEMORY : THUNDERC_DEVICE_ERROR,
            "cannot %s: %s", action, reason);
}

bool cuda::check(Call &call, int status, const char *action) {
  if (status != 0)
    report(call, status == outOfMemory, action, explain(status));
  return status == 0;
}

bool cuda::checkBlas(Call &call, int status, const char *action) {
  if (status != 0)
    report(call, status == blasOutOfMemory, action,
           cublasGetStatusString(status));
  return status == 0;
}
