//===- Safetensors.h - Reading a safetensors file ---------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTS_SAFETENSORS_H
#define THUNDERC_DRIVER_WEIGHTS_SAFETENSORS_H

#include "thunderc/Driver/WeightFiles.h"

namespace thunderc {

/// Fills in the tensors and the aliases. They point into `bytes`.
llvm::Error readSafetensors(llvm::StringRef bytes, WeightFile &file);
/// The bytes of such a file.
std::string writeSafetensors(llvm::ArrayRef<StoredTensor> tensors);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_SAFETENSORS_H
