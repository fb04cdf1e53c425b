//===- Sort.h - The kernels of a sort ---------------------------*- C++ -*-===//
//
// Runtime/GpuSort.h says what each does, and the runtime launches them.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_CUDA_SORT_H
#define THUNDERC_CODEGEN_CUDA_SORT_H

#include "Cuda/Device.h"

#include "thunderc/Kernel/Routines.h"
#include "thunderc/Runtime/GpuSort.h"

namespace thunderc::codegen {

/// All that a kernel's code depends on. Sizes are among its parameters.
struct SortKernel {
  gpu_sort::Kernel kind;
  unsigned keyBits, entryBits;
  /// The entries that a thread has.
  int64_t held;

  StringRef name() const;
  auto operator<=>(const SortKernel &) const = default;
};

/// Those that some call may launch.
SmallVector<SortKernel> sortKernelsFor(const kernel::SortCall &sort);

/// The types of the fields of gpu_sort::Step.
SmallVector<mlir::Type> sortParameters(Builder &b);
/// Writes the body of a function of those.
void emitSortKernel(Builder &b, Device &device, const SortKernel &kernel);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_SORT_H
