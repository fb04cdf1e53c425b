//===- Gpu.cpp - What a library keeps on each GPU -------------------------===//

#include "Gpu.h"
#include "Core/Exit.h"
#include "thunderc/Runtime/Text.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

static constinit Gpu gpus[maxGpus];

static int countUsableGpus() { return std::min(countGpus(), maxGpus); }

static int currentOrdinal() {
  int current = 0, device = 0;
  if (cuCtxGetDevice(&current) == 0)
    for (int ordinal = 0; ordinal < countUsableGpus(); ++ordinal)
      if (cuDeviceGet(&device, ordinal) == 0 && device == current)
        return ordinal;
  return 0;
}

Gpu &Gpu::at(int ordinal) { return gpus[ordinal]; }

Gpu *Gpu::open(Call &call) {
  bool isFixed = call.device.type == THUNDERC_DEVICE_CUDA;
  int ordinal = call.locatedBy ? call.location.id
                : isFixed      ? call.device.id
                               : currentOrdinal();
  if (isFixed && ordinal != call.device.id) {
    call.fail(THUNDERC_INVALID_ARGUMENT,
              "%s: device is cuda:%d, but the state is on cuda:%d",
              call.locatedBy, ordinal, call.device.id);
    return nullptr;
  }
  if (ordinal < 0 || ordinal >= countUsableGpus()) {
    call.fail(THUNDERC_INVALID_ARGUMENT,
              "%s: device is cuda:%d, but the last GPU is cuda:%d",
              call.locatedBy, ordinal, countUsableGpus() - 1);
    return nullptr;
  }
  Gpu &gpu = gpus[ordinal];
  if (gpu.isReady)
    return &gpu;
  std::lock_guard lock(gpu.mutex);
  if (!gpu.isReady) {
    gpu.ordinal = ordinal;
    gpu.isReady = gpu.prepare(call);
  }
  return gpu.isReady ? &gpu : nullptr;
}

/// Keeps each step that succeeds, so that a later call can go on from there.
bool Gpu::prepare(Call &call) {
  code = call.library.device;
  constexpr const char *action = "identify the GPU";
  int device = 0, major = 0, minor = 0;
  if (!check(call, cuDeviceGet(&device, ordinal), action) ||
      !check(call, cuDeviceGetAttribute(&major, capabilityMajor, device),
             action) ||
      !check(call, cuDeviceGetAttribute(&minor, capabilityMinor, device),
             action))
    return false;
  arch = major * 10 + minor;
  graphs.configure();
  // It is never released: results and captured graphs may outlive the library.
  if (!context && !check(call, cuDevicePrimaryCtxRetain(&context, device),
                         "open the GPU's context"))
    return false;
  ContextScope scope(*this);
  if (!scope.check(call))
    return false;
  if (!modules && !(modules = allocateOnHost<void *>(
                        call, code->numParts + code->numConstants)))
    return false;
  constants = modules + code->numParts;
  if (!kernels && !(kernels = allocateOnHost<Kernel>(call, code->numKernels)))
    return false;
  if (code->numKernels && !loadKernels(call))
    return false;
  if (!nothing && !(nothing = allocate(call, THUNDERC_ALIGNMENT)))
    return false;
  return !code->usesBlas || (blas = Blas::open(call, ordinal));
}

int Gpu::load(const DeviceImage &image) {
  unload();
  for (size_t part = 0; part < code->numParts; ++part) {
    void *loaded = nullptr;
    if (int status = cuModuleLoadData(&loaded, image.parts[part]))
      return status;
    modules[part] = loaded;
  }
  for (size_t index = 0; index < code->numKernels; ++index) {
    const DeviceKernel &kernel = code->kernels[index];
    kernels[index].name = kernel.name;
    kernels[index].startsEarly =
        kernel.waits && image.hasWaits && isDriverRecent;
    if (int status = cuModuleGetFunction(&kernels[index].function,
                                         modules[kernel.part], kernel.name))
      return status;
  }
  return 0;
}

void Gpu::unload() {
  for (void *&module : std::span(modules, code->numParts))
    if (module)
      cuModuleUnload(std::exchange(module, nullptr));
}

bool Gpu::loadKernels(Call &call) {
  int oldest = INT32_MAX, status = noBinaryForGpu;
  for (const DeviceImage &image : std::span(code->images, code->numImages)) {
    oldest = std::min(oldest, image.oldest);
    // A driver older than the toolkit may refuse one image, yet take the next.
    if (image.oldest <= arch && arch <= image.newest &&
        (status == noBinaryForGpu || status == invalidImage ||
         status == unsupportedPtx))
      status = load(image);
  }
  if (arch >= oldest)
    return check(call, status, "load the kernels");
  call.fail(THUNDERC_UNSUPPORTED_MACHINE,
            "cuda:%d is too old: it is sm_%d, and this library needs sm_%d or "
            "newer",
            ordinal, arch, oldest);
  return false;
}

bool Gpu::loadCopier(Call &call, const char *ptx, const char *name) {
  constexpr const char *action = "load the kernel that rearranges tensors";
  std::lock_guard lock(mutex);
  if (copier.name)
    return true;
  void *loaded = copierModule;
  if ((!loaded && !check(call, cuModuleLoadData(&loaded, ptx), action)) ||
      !check(call,
             cuModuleGetFunction(&copier.function, copierModule = loaded, name),
             action))
    return false;
  copier.name = name;
  return true;
}

bool Gpu::allowSharedMemory(Call &call, Kernel &kernel, int32_t bytes) {
  // The default of 48 KB includes the static kind, whose size is unknown here.
  std::lock_guard lock(mutex);
  bytes = std::max<int32_t>(bytes, kernel.sharedBytes);
  if (!check(
          call, cuFuncSetAttribute(kernel.function, sharedBytesLimit, bytes),
          Text()
              .append("give %s %d bytes of shared memory", kernel.name, bytes)
              .get()))
    return false;
  kernel.sharedBytes = bytes;
  return true;
}

void *Gpu::allocate(Call &call, size_t bytes) const {
  void *data = nullptr;
  int status = cuMemAlloc(&data, std::max<size_t>(bytes, 1));
  return check(call, status,
               Text()
                   .append("allocate %zu bytes on cuda:%d", bytes, ordinal)
                   .get())
             ? data
             : nullptr;
}

void *Gpu::upload(Call &call, void *&kept, const void *data, size_t bytes) {
  std::lock_guard lock(mutex);
  if (kept)
    return kept;
  void *copy = allocate(call, bytes);
  if (!copy)
    return nullptr;
  // Other streams may read it as soon as the lock is free. The call's own may
  // be capturing, or busy.
  constexpr const char *action = "copy a constant to the GPU";
  void *stream = nullptr;
  if (check(call, cuStreamCreate(&stream, nonBlockingStream), action)) {
    if (check(call, cuMemcpyHtoDAsync(copy, data, bytes, stream), action) &&
        check(call, cuStreamSynchronize(stream), action))
      kept = copy;
    cuStreamDestroy(stream);
  }
  if (!kept)
    cuMemFree(copy);
  return kept;
}

void Gpu::close() {
  if (!modules)
    return;
  ContextScope scope(*this);
  // Freeing waits for the GPU, and unlike synchronising spoils no capture.
  if (scope.status != 0 || (nothing && cuMemFree(nothing) != 0))
    return;
  graphs.clear();
  verdicts.clear();
  for (Pool &pool : pools)
    pool.clear();
  if (blas)
    blas->close();
  unload();
  if (copierModule)
    cuModuleUnload(copierModule);
  for (void *constant : std::span(constants, code->numConstants))
    if (constant)
      cuMemFree(constant);
  free(kernels);
  free(static_cast<void *>(modules));
}

[[gnu::destructor]] static void closeAll() {
  if (!isDriverOpen() || isProcessExiting())
    return;
  for (Gpu &gpu : gpus)
    gpu.close();
  leaveBlas();
}
