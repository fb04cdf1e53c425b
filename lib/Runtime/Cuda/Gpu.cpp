//===- Gpu.cpp - What a library keeps on each GPU -------------------------===//

#include "Gpu.h"
#include "thunderc/Runtime/Text.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

static constinit Gpu gpus[mostGpus];

static int countUsableGpus() { return std::min(countGpus(), mostGpus); }

/// Zeroed. Null on failure.
template <typename T>
static T *allocateOnHost(Call &call, size_t count) {
  size_t bytes = count * sizeof(T);
  if (void *memory = allocate(bytes))
    return static_cast<T *>(memset(memory, 0, bytes));
  call.fail(THUNDERC_OUT_OF_MEMORY, "out of memory");
  return nullptr;
}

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
  int ordinal = call.isOnGpu() ? call.location.id : currentOrdinal();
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
  const DeviceProgram &code = *program.device;
  int device = 0;
  if (!check(call, cuDeviceGet(&device, ordinal), "find the GPU"))
    return false;
  // It is never released: results and captured graphs may outlive the library.
  if (!context && !check(call, cuDevicePrimaryCtxRetain(&context, device),
                         "open the GPU's context"))
    return false;
  ContextScope scope(*this);
  if (!scope.check(call))
    return false;
  if (!modules && !(modules = allocateOnHost<void *>(
                        call, code.numParts + code.numConstants)))
    return false;
  constants = modules + code.numParts;
  if (!kernels && !(kernels = allocateOnHost<Kernel>(call, code.numKernels)))
    return false;
  if (code.numKernels && !loadKernels(call, device))
    return false;
  if (program.sizes && !nothing &&
      !(nothing = allocate(call, THUNDERC_ALIGNMENT)))
    return false;
  return !code.usesBlas ||
         (openBlas(call) == THUNDERC_OK &&
          checkBlas(call, cublasCreate(&blas), "start cuBLAS"));
}

int Gpu::load(const DeviceImage &image) {
  const DeviceProgram &code = *program.device;
  unload();
  for (size_t part = 0; part < code.numParts; ++part) {
    void *loaded = nullptr;
    if (int status = cuModuleLoadData(&loaded, image.parts[part]))
      return status;
    modules[part] = loaded;
  }
  for (size_t index = 0; index < code.numKernels; ++index) {
    const DeviceKernel &kernel = code.kernels[index];
    kernels[index].startsEarly =
        kernel.waits && image.hasWaits && isDriverRecent;
    if (int status = cuModuleGetFunction(&kernels[index].function,
                                         modules[kernel.part], kernel.name))
      return status;
  }
  return 0;
}

void Gpu::unload() {
  for (void *&module : std::span(modules, program.device->numParts))
    if (module)
      cuModuleUnload(std::exchange(module, nullptr));
}

bool Gpu::loadKernels(Call &call, int device) {
  const DeviceProgram &code = *program.device;
  int major = 0, minor = 0;
  if (!check(call, cuDeviceGetAttribute(&major, capabilityMajor, device),
             "identify the GPU") ||
      !check(call, cuDeviceGetAttribute(&minor, capabilityMinor, device),
             "identify the GPU"))
    return false;
  int arch = major * 10 + minor, oldest = INT32_MAX, status = noBinaryForGpu;
  for (const DeviceImage &image : std::span(code.images, code.numImages)) {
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

bool Gpu::allowSharedMemory(Call &call, int index, int32_t bytes) {
  Kernel &kernel = kernels[index];
  if (bytes <= kernel.sharedBytes)
    return true;
  // The default of 48 KB includes the static kind, whose size is unknown here.
  std::lock_guard lock(mutex);
  bytes = std::max<int32_t>(bytes, kernel.sharedBytes);
  if (!check(call, cuFuncSetAttribute(kernel.function, sharedBytesLimit, bytes),
             Text()
                 .append("give %s %d bytes of shared memory",
                         program.device->kernels[index].name, bytes)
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
  // Other streams may read it as soon as the lock is free.
  constexpr const char *action = "copy a constant to the GPU";
  if (check(call, cuMemcpyHtoDAsync(copy, data, bytes, call.stream()),
            action) &&
      check(call, cuStreamSynchronize(call.stream()), action))
    return kept = copy;
  cuMemFree(copy);
  return nullptr;
}

static void destroy(Block *block) {
  if (block->data)
    cuMemFree(block->data);
  if (block->lastUse)
    cuEventDestroy(block->lastUse);
  free(block);
}

Block *Gpu::borrow(Call &call, Scratch::Use use, size_t bytes) {
  constexpr const char *action = "wait for scratch memory";
  mutex.lock();
  Block *block = idle[use];
  if (block)
    idle[use] = block->next;
  mutex.unlock();

  if (block) {
    bool fits = block->capacity >= bytes;
    if (!check(call, cuStreamWaitEvent(call.stream(), block->lastUse, 0),
               action) ||
        (!fits && !check(call, cuStreamSynchronize(call.stream()), action))) {
      keep(use, block);
      return nullptr;
    }
    if (fits)
      return block;
    destroy(block);
  }

  block = allocateOnHost<Block>(call, 1);
  if (!block)
    return nullptr;
  block->capacity = bytes;
  block->data = allocate(call, bytes);
  if (block->data && check(call, cuEventCreate(&block->lastUse, untimedEvent),
                           "create an event"))
    return block;
  destroy(block);
  return nullptr;
}

void Gpu::keep(Scratch::Use use, Block *block) {
  std::lock_guard lock(mutex);
  block->next = idle[use];
  idle[use] = block;
}

void Gpu::giveBack(Call &call, Scratch::Use use, Block *block) {
  if (check(call, cuEventRecord(block->lastUse, call.stream()),
            "record an event"))
    keep(use, block);
  else
    destroy(block);
}

void Gpu::close() {
  if (!modules)
    return;

  ContextScope scope(*this);
  if (scope.status != 0 || cuCtxSynchronize() != 0)
    return;
  if (blas)
    cublasDestroy(blas);
  unload();
  for (void *constant : std::span(constants, program.device->numConstants))
    if (constant)
      cuMemFree(constant);
  if (nothing)
    cuMemFree(nothing);
  for (Block *&list : idle)
    while (list)
      destroy(std::exchange(list, list->next));
  free(kernels);
  free(static_cast<void *>(modules));
}

[[gnu::destructor]] static void closeAll() {
  if (leaveDriver())
    for (Gpu &gpu : gpus)
      gpu.close();
}
