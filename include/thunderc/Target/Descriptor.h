//===- Descriptor.h - Describing a program to the runtime -------*- C++ -*-===//

#ifndef THUNDERC_TARGET_DESCRIPTOR_H
#define THUNDERC_TARGET_DESCRIPTOR_H

#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Sizes.h"
#include "thunderc/thunderc.h"

namespace llvm {
class Module;
} // namespace llvm

namespace thunderc {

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

struct EntryInfo {
  /// Reads the attributes of an entry and of its aliased variant.
  static EntryInfo of(Operation *entry);

  Signature signature;
  SizeTable sizes;
  /// What holds for both functions.
  CodeInfo code;
  /// Their symbols. The second may be empty.
  std::string function = mainFunctionName.str(), aliasedFunction;
};

struct LibraryInfo {
  /// One with no name is the state's initializer.
  std::vector<EntryInfo> entries;
  /// LLVM's names, such as `avx2`, for all that the code is compiled for. The
  /// library checks those that a compiler may use unasked.
  std::vector<std::string> cpuFeatures;
  /// With this, the functions take pointers to a GPU's memory.
  const DeviceCode *device = nullptr;
  /// Whether this module, or one that it is linked with, has their section.
  bool hasWeights = false;
  /// Several modules, for ever older CPUs, may be linked into one library.
  unsigned variant = 0, numVariants = 1;
};

/// Adds the constant that the runtime reads, a runtime::Library, which points
/// at the module's functions.
void addDescriptor(llvm::Module &module, const LibraryInfo &library);

/// The signature as a caller sees it, where each result has a slot of its own.
Signature normalize(Signature signature);

} // namespace thunderc

#endif // THUNDERC_TARGET_DESCRIPTOR_H
