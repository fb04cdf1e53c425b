//===- Descriptor.h - Describing a program to the runtime -------*- C++ -*-===//

#ifndef THUNDERC_TARGET_DESCRIPTOR_H
#define THUNDERC_TARGET_DESCRIPTOR_H

#include "thunderc/Prims/Signature.h"
#include "thunderc/thunderc.h"

namespace llvm {
class Module;
} // namespace llvm

namespace thunderc {

struct SizeTable;

/// What a CUDA library holds for the GPU. Architectures are numbered as in
/// `sm_80`.
struct DeviceCode {
  /// All the kernels, as cubins or as PTX.
  struct Image {
    std::vector<std::string> parts;
    /// The GPUs that can run it.
    unsigned oldest = 0, newest = INT32_MAX;
    /// Whether the kernels that say so do wait, in this image.
    bool hasWaits = false;
  };
  struct Kernel {
    std::string name;
    unsigned part = 0;
    /// It waits for the kernel before it, and so may start before that ends.
    bool waits = false;
  };

  /// The best first.
  std::vector<Image> images;
  /// By the index that a launch gives.
  std::vector<Kernel> kernels;
  unsigned numConstants = 0;
  bool usesBlas = false;
};

/// Adds the constant that the runtime reads, a runtime::Program, which points
/// at the module's main function and, if it has one, its aliased function.
///
/// `cpuFeatures` are LLVM's names, such as `avx2`, for all that the code is
/// compiled for. The library checks those that a compiler may use unasked.
/// With `device`, the functions take pointers to a GPU's memory.
void addDescriptor(llvm::Module &module, const Signature &signature,
                   llvm::ArrayRef<std::string> cpuFeatures,
                   const DeviceCode *device = nullptr,
                   const SizeTable *sizes = nullptr);

/// The signature as a caller sees it, where each result has a slot of its own.
Signature normalize(Signature signature);

thunderc_dtype describeDType(DType dtype);

/// Makes the module's descriptor one of `count`, for ever older CPUs, that are
/// linked into one library.
void chainDescriptor(llvm::Module &module, unsigned index, unsigned count);

} // namespace thunderc

#endif // THUNDERC_TARGET_DESCRIPTOR_H
