//===- Copies.cpp - Entry points that allocate, fill and copy -------------===//

#include "Driver.h"
#include "Memory.h"

#include <algorithm>
#include <cstring>

using namespace standin;

/// The device's address for each block of mapped host memory. Never destroyed.
static auto &mapped = *new std::map<void *, uint64_t>;

static uint64_t allocateOnCurrentDevice(size_t bytes) {
  int device = currentContext().device;
  if (!bytes)
    fault(Status::InvalidValue, "allocating no bytes");
  if (bytes > driver().memorySize ||
      bytesInUse(device) > driver().memorySize - bytes)
    refuse(Status::OutOfMemory);
  ++driver().counters["allocations"];
  return allocate(device, bytes);
}

/// Checks a range now, and again whenever the result is called. Copies, unlike
/// kernels, reach every device.
static auto range(uint64_t address, size_t bytes) {
  const Allocation *allocation = findAllocation(address);
  auto locate = [=, device = allocation ? allocation->device
                                        : currentContext().device] {
    return access(device, address, bytes);
  };
  locate();
  return locate;
}

static void copyToDevice(uint64_t target, const void *source, size_t bytes,
                         void *stream) {
  if (!bytes)
    return;
  const auto *first = static_cast<const uint8_t *>(source);
  Work copy = [to = range(target, bytes), first, bytes] {
    memcpy(to(), first, bytes);
  };
  // The driver stages pageable memory before it returns, but a graph keeps the
  // pointer.
  if (!streamOf(stream).isCapturing())
    copy = [to = range(target, bytes),
            staged = std::vector(first, first + bytes)] {
      std::ranges::copy(staged, to());
    };
  streamOf(stream).enqueue(std::move(copy));
}

static void copyToHost(void *target, uint64_t source, size_t bytes,
                       void *stream) {
  if (bytes)
    streamOf(stream).enqueue(
        [=, from = range(source, bytes)] { memcpy(target, from(), bytes); });
}

extern "C" {

Status cuMemAlloc_v2(uint64_t *address, size_t bytes) {
  return enter(__func__, [&] {
    forbidCapture("allocating");
    *address = allocateOnCurrentDevice(bytes);
  });
}

Status cuMemFree_v2(uint64_t address) {
  return enter(__func__, [&] {
    forbidCapture("freeing");
    currentContext().synchronize();
    if (address)
      deallocate(address);
  });
}

Status cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
  return enter(__func__, [&] {
    constexpr unsigned deviceMap = 2;
    if (flags != deviceMap)
      fault(Status::InvalidValue, "the stand-in has only mapped memory");
    forbidCapture("allocating");
    uint64_t onDevice = allocateOnCurrentDevice(bytes);
    mapped[ *address = findAllocation(onDevice)->data] = onDevice;
  });
}

Status cuMemHostGetDevicePointer_v2(uint64_t *onDevice, void *address,
                                    unsigned flags) {
  return enter(__func__, [&] {
    if (!mapped.contains(address))
      fault(Status::InvalidValue, "not the start of mapped memory");
    *onDevice = mapped[address];
  });
}

Status cuMemFreeHost(void *address) {
  return enter(__func__, [&] {
    forbidCapture("freeing");
    currentContext().synchronize();
    deallocate(mapped[address]);
    mapped.erase(address);
  });
}

Status cuMemAllocAsync(uint64_t *address, size_t bytes, void *handle) {
  return enter(__func__, [&] {
    Stream &stream = streamOf(handle);
    *address = allocateOnCurrentDevice(bytes);
    if (stream.isCapturing())
      stream.capture->allocations.push_back(*address);
  });
}

Status cuMemFreeAsync(uint64_t address, void *handle) {
  return enter(__func__, [&] {
    Stream &stream = streamOf(handle);
    if (!stream.isCapturing())
      return stream.enqueue([=] { deallocate(address); });
    if (!std::ranges::count(stream.capture->allocations, address))
      fault(Status::InvalidValue,
            "a capture frees memory that it did not allocate");
    // The graph keeps the address for its next launch, but not the contents.
    stream.enqueue([region = *findAllocation(address)] {
      memset(region.data, poison, region.size);
    });
  });
}

Status cuPointerGetAttribute(int *value, int attribute, uint64_t address) {
  return enter(__func__, [&] {
    constexpr int deviceOrdinal = 9;
    if (attribute != deviceOrdinal)
      fault(Status::InvalidValue, "unknown attribute ", attribute);
    const Allocation *allocation = findAllocation(address);
    if (!allocation)
      refuse(Status::InvalidValue);
    *value = allocation->device;
  });
}

Status cuMemcpyHtoDAsync_v2(uint64_t target, const void *source, size_t bytes,
                            void *stream) {
  return enter(__func__, [&] { copyToDevice(target, source, bytes, stream); });
}

/// As on a GPU, the bytes may still be on their way when this returns.
Status cuMemcpyHtoD_v2(uint64_t target, const void *source, size_t bytes) {
  return enter(__func__, [&] {
    streamOf(nullptr).synchronize();
    copyToDevice(target, source, bytes, nullptr);
  });
}

Status cuMemcpyDtoHAsync_v2(void *target, uint64_t source, size_t bytes,
                            void *stream) {
  return enter(__func__, [&] { copyToHost(target, source, bytes, stream); });
}

Status cuMemcpyDtoH_v2(void *target, uint64_t source, size_t bytes) {
  return enter(__func__, [&] {
    copyToHost(target, source, bytes, nullptr);
    streamOf(nullptr).synchronize();
  });
}

Status cuMemcpyDtoDAsync_v2(uint64_t target, uint64_t source, size_t bytes,
                            void *stream) {
  return enter(__func__, [&] {
    if (target < source + bytes && source < target + bytes)
      fault(Status::InvalidValue, "the ranges overlap");
    if (bytes)
      streamOf(stream).enqueue(
          [=, to = range(target, bytes), from = range(source, bytes)] {
            memcpy(to(), from(), bytes);
          });
  });
}

Status cuMemsetD32Async(uint64_t target, uint32_t value, size_t count,
                        void *stream) {
  return enter(__func__, [&] {
    if (target % sizeof value)
      fault(Status::InvalidValue, "misaligned address");
    if (count)
      streamOf(stream).enqueue([=, to = range(target, count * sizeof value)] {
        std::fill_n(reinterpret_cast<uint32_t *>(to()), count, value);
      });
  });
}

} // extern "C"
