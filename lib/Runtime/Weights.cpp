//===- Weights.cpp - Where a call finds its weights -----------------------===//

#include "Weights.h"
#include "Cuda/Session.h"

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cxxabi.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>

using namespace thunderc::runtime;

/// Its address is null in a library without weights.
extern "C"
    [[gnu::weak, gnu::visibility(
                     "hidden")]] const WeightsHeader thunderc_rt_weights_header;
static constexpr const WeightsHeader *header = &thunderc_rt_weights_header;

static constexpr thunderc_status invalid = THUNDERC_INVALID_WEIGHTS;

/// Found at load, since the working directory may change.
static char ownPath[PATH_MAX + sizeof(weightsSuffix)];
/// For calls that name no weights.
static std::atomic<thunderc_weights *> ownWeights;
/// Whether those have been found intact.
static std::atomic<bool> areOwnVerified;
static bool isExiting;

static size_t imageBytes() { return header->payloadOffset + header->bytes; }

static thunderc_status checkFile(Call &call, const char *path, int file) {
  WeightsHeader found;
  ssize_t length = read(file, &found, sizeof(found));
  if (length < 0)
    return call.fail(invalid, "%s: %s", path, strerror(errno));
  if (length != sizeof(found) ||
      memcmp(found.magic, header->magic, sizeof(found.magic)) != 0)
    return call.fail(invalid, "%s: not a file of weights that thunderc packed",
                     path);
  if (found.version != header->version)
    return call.fail(invalid, "%s: the format's version is %u, expected %u",
                     path, found.version, header->version);
  if (memcmp(&found, header, offsetof(WeightsHeader, checksum)) != 0)
    return call.fail(invalid,
                     "%s: these weights do not belong to this library; "
                     "thunderc --repack makes some that do",
                     path);
  auto size = static_cast<size_t>(lseek(file, 0, SEEK_END));
  if (size != imageBytes())
    return call.fail(
        invalid, "%s: the file is %s: it has %zu bytes, expected %zu", path,
        size < imageBytes() ? "cut short" : "too long", size, imageBytes());
  return THUNDERC_OK;
}

/// `path` is that of external weights.
static thunderc_status verify(Call &call, const char *image, const char *path) {
  if (call.hasFlag(THUNDERC_SKIP_CHECKSUM) ||
      extendChecksum(0, image + header->payloadOffset, header->bytes) ==
          reinterpret_cast<const WeightsHeader *>(image)->checksum)
    return THUNDERC_OK;
  return call.fail(invalid,
                   "%s: the weights are damaged: their checksum differs",
                   header->isExternal ? path : "the library");
}

/// Null on failure.
static const char *mapFile(Call &call, const char *path) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) {
    call.fail(invalid, "%s: cannot read the library's weights: %s", path,
              strerror(errno));
    return nullptr;
  }
  void *image = nullptr;
  if (checkFile(call, path, file) == THUNDERC_OK &&
      (image = mmap(nullptr, imageBytes(), PROT_READ, MAP_SHARED, file, 0)) ==
          MAP_FAILED)
    call.fail(invalid, "%s: cannot map it: %s", path, strerror(errno));
  close(file);
  return call.status ? nullptr : static_cast<const char *>(image);
}

/// Null on failure.
static thunderc_weights *open(Call &call, const char *path) {
  auto *weights =
      static_cast<thunderc_weights *>(allocate(sizeof(thunderc_weights)));
  if (!weights) {
    call.fail(THUNDERC_OUT_OF_MEMORY, "out of memory");
    return nullptr;
  }
  *weights = {.owner = header,
              .image = header->isExternal
                           ? mapFile(call, path)
                           : reinterpret_cast<const char *>(header)};
  if (!weights->image) {
    free(weights);
    return nullptr;
  }
  // Where the file system can, it then reads and maps 2 MB at a time.
  madvise(const_cast<char *>(weights->image), imageBytes(), MADV_HUGEPAGE);
  return weights;
}

thunderc_status thunderc::runtime::openWeights(const char *path,
                                               thunderc_weights **weights,
                                               thunderc_context *context) {
  Call call(context);
  if (call.checkContextSize())
    return call.status;
  if (!weights)
    return call.fail(THUNDERC_INVALID_ARGUMENT, "weights is null");
  *weights = nullptr;
  if (header && header->isExternal) {
    path = path ? path : ownPath;
    *weights = open(call, path);
    if (*weights && verify(call, (*weights)->image, path))
      closeWeights(std::exchange(*weights, nullptr));
  } else if (path) {
    call.fail(invalid, "%s: this library was compiled without external weights",
              path);
  } else if (header) {
    verify(call, reinterpret_cast<const char *>(header), "");
  }
  return call.status;
}

void thunderc::runtime::closeWeights(thunderc_weights *weights) {
  if (!weights)
    return;
  if (isCuda)
    for (int ordinal = 0; void *copy : weights->onGpu) {
      if (copy)
        cuda::release(
            {.data = copy, .device = {THUNDERC_DEVICE_CUDA, ordinal}});
      ++ordinal;
    }
  if (weights->owner->isExternal)
    munmap(const_cast<char *>(weights->image),
           weights->owner->payloadOffset + weights->owner->bytes);
  free(weights);
}

thunderc_status thunderc::runtime::findWeights(Call &call,
                                               thunderc_weights *given) {
  if (given && given->owner != header)
    return call.fail(invalid,
                     "context: the weights were opened by another library");
  call.weights = given ? given : ownWeights.load(std::memory_order_acquire);
  if (given || !header)
    return THUNDERC_OK;
  // Registered at load, this might run only after the destructor.
  if (static std::atomic<bool> isWatching;
      !isWatching && !isWatching.exchange(true))
    __cxxabiv1::__cxa_atexit([](void *) { isExiting = true; }, nullptr,
                             &isExiting);
  if (!call.weights) {
    // They were not to be had at load. This says why, or finds them now.
    thunderc_weights *opened = open(call, ownPath);
    if (opened && !ownWeights.compare_exchange_strong(call.weights, opened))
      closeWeights(opened);
    else
      call.weights = opened;
  }
  // Not at load, since most callers then open them themselves.
  if (call.weights && header->isExternal && !areOwnVerified &&
      !call.hasFlag(THUNDERC_SKIP_CHECKSUM))
    areOwnVerified = !verify(call, call.weights->image, ownPath);
  return call.status;
}

[[gnu::constructor]] static void openOwnWeights() {
  if (!header)
    return;
  if (Dl_info library; header->isExternal && dladdr(header, &library)) {
    if (!realpath(library.dli_fname, ownPath))
      snprintf(ownPath, PATH_MAX, "%s", library.dli_fname);
    memcpy(ownPath + strlen(ownPath), weightsSuffix, sizeof(weightsSuffix));
  }
  Call call(nullptr);
  ownWeights = open(call, ownPath);
}

/// At exit, other threads may still be reading them.
[[gnu::destructor]] static void closeOwnWeights() {
  if (header && !isExiting)
    closeWeights(ownWeights.exchange(nullptr));
  // This withdraws the exit handler, whose code is about to be unmapped.
  if (header)
    __cxxabiv1::__cxa_finalize(&isExiting);
}

extern "C" const void *thunderc_rt_host_weights(Call *call) {
  return call->weights->data();
}

/// The packed weights, where kernels can read them.
extern "C" const void *thunderc_rt_weights(Call *call) {
  thunderc_weights &weights = *call->weights;
  if (!isCuda)
    return weights.data();
  cuda::Gpu &gpu = call->session->gpu;
  return call->status ? nullptr
                      : gpu.upload(*call, weights.onGpu[gpu.ordinal],
                                   weights.data(), header->bytes);
}
