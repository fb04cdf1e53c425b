//===- Api.cpp - The driver, opened at run time ---------------------------===//

#include "Api.h"
#include "Core/Exit.h"

#include <atomic>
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
  watchForExit();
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

int cuda::countGpus() { return numGpus; }

bool cuda::check(Call &call, int status, const char *action) {
  if (status != 0)
    call.fail(status == outOfMemory ? THUNDERC_OUT_OF_MEMORY
                                    : THUNDERC_DEVICE_ERROR,
              "cannot %s: %s", action, explain(status));
  return status == 0;
}
