//===- StandInGpu.h - The stand-in driver, from C++ -------------*- C++ -*-===//

#ifndef THUNDERC_TEST_UNIT_STANDINGPU_H
#define THUNDERC_TEST_UNIT_STANDINGPU_H

#include "TestLibrary.h"

#include <doctest/doctest.h>

#include <dlfcn.h>

namespace thunderc::test {

/// Makes one of two GPUs of 1 MB current for a while. Libraries that open the
/// driver afterwards get the stand-in.
class StandInGpu {
public:
  explicit StandInGpu(int ordinal = 0) : ordinal(ordinal) {
    void *context = nullptr;
    call("cuInit", 0);
    call("cuDevicePrimaryCtxRetain", &context, ordinal);
    call("cuCtxPushCurrent_v2", context);
  }
  StandInGpu(const StandInGpu &) = delete;
  ~StandInGpu() {
    call("cuCtxSynchronize");
    for (void *address : allocations)
      call("cuMemFree_v2", address);
    call("cuCtxPopCurrent_v2", nullptr);
  }

  template <typename... Arguments>
  static void call(const char *name, Arguments... arguments) {
    INFO(std::string(name));
    CHECK(find<int(Arguments...)>(name)(arguments...) == 0);
  }
  /// For the functions whose first parameter receives a handle.
  template <typename... Arguments>
  static void *create(const char *name, Arguments... arguments) {
    void *handle = nullptr;
    call(name, &handle, arguments...);
    return handle;
  }
  static int64_t count(const char *counter) {
    return find<int64_t(const char *)>("standInCount")(counter);
  }
  /// It is not ordered with the default stream.
  static void *createStream() { return create("cuStreamCreate", 1); }

  void *allocate(size_t bytes) {
    return allocations.emplace_back(create("cuMemAlloc_v2", bytes));
  }
  /// Four floats on this GPU.
  thunderc_value upload(std::array<float, 4> floats) {
    static const Tensor row(nullptr, {4});
    thunderc_value value = row;
    value.as.tensor.data = allocate(sizeof(floats));
    value.as.tensor.device = {THUNDERC_DEVICE_CUDA, ordinal};
    call("cuMemcpyHtoD_v2", value.as.tensor.data, &floats, sizeof(floats));
    call("cuCtxSynchronize");
    return value;
  }
  /// Waits for `stream` and for no other.
  static std::vector<float> download(const thunderc_value &value,
                                     void *stream = nullptr) {
    std::vector<float> floats(4);
    REQUIRE(value.as.tensor.device.type == THUNDERC_DEVICE_CUDA);
    call("cuMemcpyDtoHAsync_v2", floats.data(), value.as.tensor.data,
         floats.size() * sizeof(float), stream);
    call("cuStreamSynchronize", stream);
    return floats;
  }

private:
  template <typename Function>
  static Function *find(const char *name) {
    static void *driver = [] {
      setenv("STANDIN_DEVICES", "2", /*replace=*/1);
      setenv("STANDIN_CAPABILITY", "86", /*replace=*/1);
      setenv("STANDIN_MEMORY", "1048576", /*replace=*/1);
      return dlopen(STAND_IN_DRIVER, RTLD_NOW);
    }();
    void *function = driver ? dlsym(driver, name) : nullptr;
    REQUIRE(function);
    return reinterpret_cast<Function *>(function);
  }

  int ordinal;
  std::vector<void *> allocations;
};

} // namespace thunderc::test

#endif // THUNDERC_TEST_UNIT_STANDINGPU_H
