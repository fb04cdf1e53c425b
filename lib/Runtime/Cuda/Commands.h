//===- Commands.h - The launches of a call, as data -------------*- C++ -*-===//
//
// Generated code does not launch its kernels at once. They are listed, and the
// list goes to the stream when the call ends or has to wait. A list that was
// seen before can then be replayed as a graph.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_CUDA_COMMANDS_H
#define THUNDERC_RUNTIME_CUDA_COMMANDS_H

#include "Api.h"

#include <atomic>

namespace thunderc::runtime::cuda {

class Gpu;

struct Kernel {
  const char *name;
  void *function;
  /// Whether it may start before the kernel before it ends.
  bool startsEarly;
  /// The dynamic shared memory that the driver has been told to allow it.
  std::atomic<int32_t> sharedBytes;
};

/// A launch on a line of blocks, or a product by cuBLAS. Its parameters follow
/// it in memory. It has no padding, so equal commands have equal bytes.
struct Command {
  /// Null for a product.
  const Kernel *kernel;
  uint32_t blocks, threads, sharedBytes;
  uint16_t count, startsEarly;

  const uint64_t *values() const {
    return reinterpret_cast<const uint64_t *>(this + 1);
  }
  size_t bytes() const { return sizeof(Command) + count * sizeof(uint64_t); }
  const Command *next() const {
    return reinterpret_cast<const Command *>(values() + count);
  }
  bool operator==(const Command &other) const {
    return count == other.count && memcmp(this, &other, bytes()) == 0;
  }

  /// Puts it on a stream. Returns the driver's status, or cuBLAS's.
  int issue(Gpu &gpu, void *stream) const;
};

/// A kernel's command, as the driver wants it.
struct Launch : KernelNode {
  explicit Launch(const Command &command);
  Launch(const Launch &) = delete;

private:
  const void *addresses[maxKernelParameters];
};

/// Commands, one after the other in memory that it does not own.
struct Commands {
  const Command *begin() const { return reinterpret_cast<Command *>(data); }
  const Command *end() const {
    return reinterpret_cast<Command *>(data + bytes);
  }
  /// There has to be room for it.
  void append(const Command &command, const void *values);

  char *data;
  size_t bytes, count;
  /// Of all the bytes, and of what an update of a graph cannot change: which
  /// kernels there are, and everything about the products.
  uint64_t hash, outline;
  bool hasProduct;
};

} // namespace thunderc::runtime::cuda

#endif // THUNDERC_RUNTIME_CUDA_COMMANDS_H
