//===- Checksums.h - Telling weights apart by their values ------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTS_CHECKSUMS_H
#define THUNDERC_DRIVER_WEIGHTS_CHECKSUMS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace thunderc {

/// Of packed weights in a shared mapping. Each page is dropped from this
/// process once it has been read.
uint64_t checksumOfMapping(llvm::StringRef bytes);
/// Of the tensors that weights are packed from.
uint64_t checksumOfSources(llvm::ArrayRef<llvm::StringRef> tensors);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_CHECKSUMS_H
