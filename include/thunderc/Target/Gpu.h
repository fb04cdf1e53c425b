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

/// `sm_80` gives 80.
llvm::Expected<unsigned> parseGpuArch(llvm::StringRef name);

/// The two files of the CUDA Toolkit that compiling needs.
class CudaToolkit {
public:
  /// Looks in `path`, or if that is empty, in the usual places.
  static llvm::Expected<CudaToolkit> find(llvm::StringRef path);

  /// Links what the module needs of libdevice, and optimises it.
  llvm::Error optimize(llvm::Module &module, unsigned arch) const;
  static std::string toPtx(llvm::Module &module, unsigned arch);
  /// A cubin for each architecture, all assembled at once.
  llvm::Expected<std::vector<std::string>>
  assemble(llvm::StringRef ptx, llvm::ArrayRef<unsigned> archs) const;

  std::vector<std::string> files() const { return {ptxas, libdevice}; }

private:
  std::string ptxas, libdevice;
};

} // namespace thunderc

#endif // THUNDERC_TARGET_GPU_H
