//===- Checksums.h - Telling weights apart by their values ------*- C++ -*-===//
//
// A header has a checksum of the tensors that its weights were packed from. For
// --verify to compute that again, the program's record ends with a line that
// says which parameters those were.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_DRIVER_WEIGHTS_CHECKSUMS_H
#define THUNDERC_DRIVER_WEIGHTS_CHECKSUMS_H

#include "thunderc/Driver/WeightFiles.h"
#include "thunderc/Prims/Signature.h"

namespace thunderc {

/// Of a shared mapping, whose pages then leave this process.
uint64_t checksumOfMapping(StringRef bytes);
uint64_t checksumOfSources(ArrayRef<StringRef> tensors);

/// That line. `program` is the signature from before weights were bound. A
/// tensor of the `state` that is no weight starts from zeros, and gets a `z`.
std::string recordSources(const Signature &program, ArrayRef<Tree> weights,
                          ArrayRef<Tree> state);
/// Takes that line off a record. Empty if it has none.
StringRef takeSources(StringRef &record);
/// Fails unless the files hold the values that `library` has weights from.
llvm::Error compareSources(StringRef line, const Signature &program,
                           ArrayRef<WeightFile> files, StringRef library);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_CHECKSUMS_H
