//===- Weights.cpp - Where a call finds its weights -----------------------===//

#include "Library/Weights.h"
#include "Core/Exit.h"

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>

using namespace thunderc::runtime;

static constexpr thunderc_status invalid = THUNDERC_INVALID_WEIGHTS;

/// Found at load, since the working directory may change.
static char ownPath[PATH_MAX + sizeof(weightsSuffix)];
/// For calls that name no weights.
static std::atomic<thunderc_weights *> ownWeights;
/// Whether those have been found intact.
static std::atomic<bool> areOwnVerified;

static size_t imageBytes(const WeightsHeader *header) {
  return header->payloadOffset + header->bytes;
}

static thunderc_status checkFile(Call &call, const char *path, int file) {
  const WeightsHeader *header = call.library.weights;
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
  if (size != imageBytes(header))
    return call.fail(invalid,
                     "%s: the file is %s: it has %zu bytes, expected %zu", path,
                     size < imageBytes(header) ? "cut short" : "too long", size,
                     imageBytes(header));
  return THUNDERC_OK;
}

/// `path` is that of external weights.
static thunderc_status verify(Call &call, const char *image, const char *path) {
  const WeightsHeader *header = call.library.weights;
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
  const WeightsHeader *header = call.library.weights;
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) {
    call.fail(invalid, "%s: cannot read the library's weights: %s", path,
              strerror(errno));
    return nullptr;
  }
  void *image = nullptr;
  if (checkFile(call, path, file) == THUNDERC_OK &&
      (image = mmap(nullptr, imageBytes(header), PROT_READ, MAP_SHARED, file,
                    0)) == MAP_FAILED)
    call.fail(invalid, "%s: cannot map it: %s", path, strerror(errno));
  close(file);
  return call.status ? nullptr : static_cast<const char *>(image);
}

/// Null on failure.
static thunderc_weights *open(Call &call, const char *path) {
  const WeightsHeader *header = call.library.weights;
  auto *weights = static_cast<thunderc_weights *>(
      call.allocate(sizeof(thunderc_weights), "the weights' handle"));
  if (!weights)
    return nullptr;
  *weights = {.owner = header,
              .image = header->isExternal
                           ? mapFile(call, path)
                           : reinterpret_cast<const char *>(header)};
  if (!weights->image) {
    free(weights);
    return nullptr;
  }
  // Where the file system can, it then reads and maps 2 MB at a time.
  madvise(const_cast<char *>(weights->image), imageBytes(header),
          MADV_HUGEPAGE);
  return weights;
}

thunderc_status thunderc::runtime::openWeights(Call &call, const char *path,
                                               thunderc_weights **weights) {
  const WeightsHeader *header = call.library.weights;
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
  for (int ordinal = 0; ordinal < Device::maxCount; ++ordinal)
    if (void *copy = weights->copies[ordinal])
      Device::release(copy, {THUNDERC_DEVICE_CUDA, ordinal});
  if (weights->owner->isExternal)
    munmap(const_cast<char *>(weights->image), imageBytes(weights->owner));
  free(weights);
}

thunderc_status thunderc::runtime::findWeights(Call &call) {
  const WeightsHeader *header = call.library.weights;
  thunderc_weights *given = call.context ? call.context->weights : nullptr;
  if (given && given->owner != header)
    return call.fail(invalid,
                     "context: the weights were opened by another library");
  call.weights = given ? given : ownWeights.load(std::memory_order_acquire);
  if (given || !header)
    return THUNDERC_OK;
  watchForExit();
  if (!call.weights) {
    // Opening them failed at load. This reports why, or succeeds now.
    thunderc_weights *opened = open(call, ownPath);
    if (opened && !ownWeights.compare_exchange_strong(call.weights, opened))
      closeWeights(opened);
    else
      call.weights = opened;
  }
  // The checksum waits for a call, since most callers use `open_weights`
  // instead.
  if (call.weights && header->isExternal && !areOwnVerified &&
      !call.hasFlag(THUNDERC_SKIP_CHECKSUM))
    areOwnVerified = !verify(call, call.weights->image, ownPath);
  return call.status;
}

void thunderc::runtime::openOwnWeights(const Library &library) {
  const WeightsHeader *header = library.weights;
  if (!header)
    return;
  if (Dl_info file; header->isExternal && dladdr(header, &file)) {
    if (!realpath(file.dli_fname, ownPath))
      snprintf(ownPath, PATH_MAX, "%s", file.dli_fname);
    memcpy(ownPath + strlen(ownPath), weightsSuffix, sizeof(weightsSuffix));
  }
  Call call(library, nullptr);
  ownWeights = open(call, ownPath);
}

void thunderc::runtime::closeOwnWeights() {
  closeWeights(ownWeights.exchange(nullptr));
}

extern "C" const void *thunderc_rt_host_weights(Call *call) {
  return call->weights->data();
}

/// The packed weights, where kernels can read them.
extern "C" const void *thunderc_rt_weights(Call *call) {
  thunderc_weights &weights = *call->weights;
  return Device::upload(*call, weights.copies[call->device.id], weights.data(),
                        weights.owner->bytes);
}
