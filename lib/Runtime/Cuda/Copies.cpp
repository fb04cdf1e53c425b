//===- Copies.cpp - Moving tensors to, from and within a GPU --------------===//
//
// The driver copies runs of bytes, and a kernel rearranges within the device.
// Between the device and the host, tensors are rearranged on the host.
//
//===----------------------------------------------------------------------===//

#include "Session.h"
#include "thunderc/Runtime/Strided.h"

#include <functional>

using namespace thunderc;
using namespace thunderc::runtime;
using namespace thunderc::runtime::cuda;

/// The memory that a tensor's elements lie in.
static std::span<char> extentOf(const thunderc_tensor &tensor) {
  uintptr_t begin = 0, end = 0;
  findExtent(tensor, begin, end);
  char *first = firstElement(tensor);
  return {first - (reinterpret_cast<uintptr_t>(first) - begin), end - begin};
}

namespace {
/// A tensor where the host can reach it: itself, or a copy of its extent.
class Mirror {
public:
  Mirror(Session &session, const thunderc_tensor &original, bool read = true)
      : tensor(original), session(session) {
    if (!isOnGpu(original) || session.call.status)
      return;
    extent = extentOf(original);
    if (!memory.borrow(extent.size())) {
      session.call.fail(THUNDERC_OUT_OF_MEMORY,
                        "cannot allocate %zu bytes to rearrange tensors in",
                        extent.size());
      return;
    }
    tensor.data = memory.data();
    tensor.byte_offset = firstElement(original) - extent.data();
    if (read)
      session.download(memory.data(), extent.data(), extent.size());
  }

  void writeBack() {
    if (!extent.empty())
      session.upload(extent.data(), memory.data(), extent.size());
  }

  thunderc_tensor tensor;

private:
  Session &session;
  std::span<char> extent;
  Scratch memory{Scratch::Staging};
};
} // namespace

bool Session::isStaging(const char *address) const {
  const Loan &loan = loans[Scratch::Staging];
  return std::less_equal()(loan.data, address) &&
         std::less()(address, loan.data + loan.bytes);
}

/// Whether the whole extent may be overwritten, not only the elements.
bool Session::mayFillGaps(const thunderc_tensor &tensor) const {
  if (isStaging(firstElement(tensor)))
    return true;
  size_t bytes = elementBytes(tensor.dtype);
  for (int64_t size : shapeOf(tensor))
    bytes *= size;
  return bytes == extentOf(tensor).size() && !mayOverlapItself(tensor);
}

void Session::upload(char *to, const char *from, size_t bytes) {
  constexpr const char *action = "copy to the GPU";
  // Enough for the largest number, a complex128.
  uint32_t words[4] = {};
  // A number travels inside the commands, so nothing waits and a graph can hold
  // it. A staged tensor is padded, which leaves room for whole words.
  if (bytes <= sizeof(words) && isStaging(to)) {
    memcpy(words, from, bytes);
    for (size_t done = 0; done < bytes && !call.status; done += sizeof(*words))
      check(call,
            cuMemsetD32Async(to + done, words[done / sizeof(*words)], 1,
                             stream()),
            action);
  } else if (mayWait() &&
             check(call, cuMemcpyHtoDAsync(to, from, bytes, stream()),
                   action)) {
    check(call, cuStreamSynchronize(call.stream()), action);
  }
}

void Session::download(void *to, const void *from, size_t bytes) {
  constexpr const char *action = "copy from the GPU";
  if (!mayWait() ||
      !check(call, cuMemcpyDtoHAsync(to, from, bytes, stream()), action))
    return;
  // Even if a launch has just failed: the copy must not outlive the call.
  if (check(call, cuStreamSynchronize(call.stream()), action))
    settleVerdict();
}

void Session::copyElements(const thunderc_tensor &to,
                           const thunderc_tensor &from) {
  if (call.status)
    return;
  bool fillsGaps = mayFillGaps(to);
  if (fillsGaps && haveSameStrides(to, from)) {
    std::span target = extentOf(to), source = extentOf(from);
    if (!isOnGpu(to))
      download(target.data(), source.data(), source.size());
    else if (!isOnGpu(from))
      upload(target.data(), source.data(), source.size());
    else
      check(call,
            cuMemcpyDtoDAsync(target.data(), source.data(), source.size(),
                              stream()),
            "copy within the GPU");
    return;
  }
  if (isOnGpu(to) && isOnGpu(from))
    return rearrange(to, from);
  Mirror source(*this, from), target(*this, to, /*read=*/!fillsGaps);
  if (call.status)
    return;
  runtime::copyElements(target.tensor, source.tensor);
  target.writeBack();
}

bool Session::haveSameBits(const thunderc_tensor &a, const thunderc_tensor &b) {
  Mirror first(*this, a), second(*this, b);
  return !call.status && runtime::haveSameBits(first.tensor, second.tensor);
}
