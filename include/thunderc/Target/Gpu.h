//===- Gpu.h - Device code for NVIDIA GPUs ----------------------*- C++ -*-===//

#ifndef THUNDERC_TARGET_GPU_H
#define THUNDERC_TARGET_GPU_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace llvm {
class Module;
} // namespace llvm

namespace thunderc {

/// `sm_80` gives 80, and `sm_90a` 90.
llvm::Expected<unsigned> parseGpuArch(llvm::StringRef name);

struct PtxTarget {
  unsigned arch;
  /// With the instructions that no later GPU has, as in `sm_90a`.
  bool isSpecific = false;

  std::string name() const {
    return "sm_" + std::to_string(arch) + (isSpecific ? "a" : "");
  }
};

/// The two files of the CUDA Toolkit that compiling needs.
class CudaToolkit {
public:
  /// Looks in `path`, or if that is empty, in the usual places.
  static llvm::Expected<CudaToolkit> find(llvm::StringRef path);

  /// Links what the module needs of libdevice, and optimises it.
  llvm::Error optimize(llvm::Module &module, PtxTarget target) const;
  static std::string toPtx(llvm::Module &module, PtxTarget target);
  /// A cubin for each architecture, all assembled at once. It is empty for one
  /// that is newer than the toolkit.
  llvm::Expected<std::vector<std::string>>
  assemble(llvm::StringRef ptx, llvm::ArrayRef<unsigned> archs,
           bool isSpecific) const;

  std::vector<std::string> files() const { return {ptxas, libdevice}; }

private:
  std::string ptxas, libdevice;
};

} // namespace thunderc

#endif // THUNDERC_TARGET_GPU_H
