//===- Descriptor.h - Describing a program to the runtime -------*- C++ -*-===//

#ifndef THUNDERC_TARGET_DESCRIPTOR_H
#define THUNDERC_TARGET_DESCRIPTOR_H

#include "thunderc/Prims/Signature.h"

namespace llvm {
class Module;
} // namespace llvm

namespace thunderc {

/// Adds the constant that the runtime reads, a runtime::Program, which points
/// at the module's main function and, if it has one, its aliased function.
///
/// `cpuFeatures` are LLVM's names, such as `avx2`, for all that the code is
/// compiled for. The library checks those that a compiler may use unasked.
void addDescriptor(llvm::Module &module, const Signature &signature,
                   llvm::ArrayRef<std::string> cpuFeatures);

} // namespace thunderc

#endif // THUNDERC_TARGET_DESCRIPTOR_H
