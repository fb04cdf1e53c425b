//===- Device.h - Where a library's code runs -------------------*- C++ -*-===//
//
// The runtime is compiled once for each kind of device, so that a CPU library
// holds nothing for GPUs. CpuDevice explains what each has to offer.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_DEVICE_DEVICE_H
#define THUNDERC_RUNTIME_DEVICE_DEVICE_H

#include "Cuda/Session.h"
#include "thunderc/Runtime/Strided.h"

#include <cstdlib>

namespace thunderc::runtime {

struct CpuDevice {
  /// For messages: where a caller's tensors may be.
  static constexpr const char *accepted = "cpu";
  static constexpr int workspaceAlignment = THUNDERC_ALIGNMENT;
  /// How many devices there can be.
  static constexpr int maxCount = 1;

  /// Whether kernels can read and write such memory.
  static constexpr bool reaches(thunderc_device memory) {
    return memory.type == THUNDERC_DEVICE_CPU ||
           memory.type == THUNDERC_DEVICE_CUDA_HOST;
  }
  static thunderc_status openDriver(Call &) { return THUNDERC_OK; }
  /// Whether the call's device will do.
  static thunderc_status check(Call &) { return THUNDERC_OK; }
  /// Picks that device, and runs `work`. The functions below, except `release`,
  /// may be called only from inside `work`.
  static thunderc_status run(Call &call, auto work) {
    work();
    return call.status;
  }

  /// What generated code gets for a tensor or workspace of no bytes.
  static void *nothing(Call &) {
    alignas(THUNDERC_ALIGNMENT) static char bytes[THUNDERC_ALIGNMENT];
    return bytes;
  }
  /// Memory until the call ends, or null.
  static char *borrow(Call &, Scratch &scratch, size_t bytes) {
    return scratch.borrow(bytes) ? scratch.data() : nullptr;
  }
  /// Memory until it is given back. A call may hold any number of these.
  static Scratch::Loan lend(Call &, size_t bytes) {
    return Scratch::lend(bytes);
  }
  static void giveBack(Call &, const Scratch::Loan &loan) {
    Scratch::giveBack(loan);
  }
  /// Memory until it is released, or null.
  static void *allocate(Call &, size_t bytes) {
    return runtime::allocate(bytes);
  }
  static void release(void *data, thunderc_device) { free(data); }
  /// Where kernels can read constant data. `kept` remembers any copy.
  static const void *upload(Call &, void *&, const void *data, size_t) {
    return data;
  }

  // As in Strided.h, for tensors here or on the host.
  static void copy(Call &, const thunderc_tensor &to,
                   const thunderc_tensor &from) {
    copyElements(to, from);
  }
  static bool haveSameBits(Call &, const thunderc_tensor &a,
                           const thunderc_tensor &b) {
    return runtime::haveSameBits(a, b);
  }
  static void flipSigns(Call &, const thunderc_tensor &tensor, uint32_t flags) {
    runtime::flipSigns(tensor, flags);
  }

  /// Starts any kernels that were held back.
  static void flush(Call &) {}
  /// Also waits for them to end.
  static void wait(Call &) {}
  /// Whether the work goes into a CUDA graph of the caller's.
  static bool isCapturing(Call &) { return false; }
};

struct CudaDevice {
  static constexpr const char *accepted = "cuda or cpu";
  static constexpr int workspaceAlignment = THUNDERC_CUDA_ALIGNMENT;
  static constexpr int maxCount = maxGpus;
  static constexpr auto openDriver = cuda::openDriver;
  static constexpr auto release = cuda::release;

  static constexpr bool reaches(thunderc_device memory) {
    return memory.type == THUNDERC_DEVICE_CUDA;
  }
  static thunderc_status check(Call &call) {
    return cuda::run(call, nullptr, nullptr);
  }
  template <typename Work>
  static thunderc_status run(Call &call, Work work) {
    return cuda::run(
        call, [](void *erased) { (*static_cast<Work *>(erased))(); }, &work);
  }
  static void *nothing(Call &call) { return call.session->gpu.nothing; }
  static char *borrow(Call &call, Scratch &scratch, size_t bytes) {
    return call.session->borrow(scratch.use, bytes);
  }
  static Scratch::Loan lend(Call &call, size_t bytes) {
    cuda::Gpu &gpu = call.session->gpu;
    cuda::Block *block =
        gpu.pools[Scratch::Reservations].borrow(call, gpu, bytes);
    return block ? Scratch::Loan{block->data, block->capacity, block}
                 : Scratch::Loan();
  }
  static void giveBack(Call &call, const Scratch::Loan &loan) {
    flush(call);
    call.session->gpu.pools[Scratch::Reservations].giveBack(
        call, static_cast<cuda::Block *>(loan.block));
  }
  static void *allocate(Call &call, size_t bytes) {
    return call.session->gpu.allocate(call, bytes);
  }
  static const void *upload(Call &call, void *&kept, const void *data,
                            size_t bytes) {
    return call.status ? nullptr
                       : call.session->gpu.upload(call, kept, data, bytes);
  }
  static void copy(Call &call, const thunderc_tensor &to,
                   const thunderc_tensor &from) {
    call.session->copyElements(to, from);
  }
  static bool haveSameBits(Call &call, const thunderc_tensor &a,
                           const thunderc_tensor &b) {
    return call.session->haveSameBits(a, b);
  }
  static void flipSigns(Call &call, const thunderc_tensor &tensor,
                        uint32_t flags) {
    call.session->flipSigns(tensor, flags);
  }
  static void flush(Call &call) { call.session->flush(); }
  static void wait(Call &call) { call.session->wait(); }
  static bool isCapturing(Call &call) { return call.session->isCapturing(); }
};

using Device = std::conditional_t<THUNDERC_CUDA, CudaDevice, CpuDevice>;

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_DEVICE_DEVICE_H
