//===- Placement.h - Addresses for buffers of known sizes -------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_MEMORY_PLACEMENT_H
#define THUNDERC_KERNEL_MEMORY_PLACEMENT_H

#include "llvm/ADT/ArrayRef.h"

namespace thunderc::kernel {

struct Lifetime {
  int64_t bytes;
  /// No two of all births and deaths are at the same time.
  size_t birth, death = 0;
};

struct Placement {
  std::vector<int64_t> starts;
  int64_t bytes = 0;
};

/// Buffers that are alive together do not overlap. Nothing if that takes more
/// than the limit on a workspace.
std::optional<Placement> place(llvm::ArrayRef<Lifetime> buffers);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_MEMORY_PLACEMENT_H
