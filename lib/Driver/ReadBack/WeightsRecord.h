//===- WeightsRecord.h - Which tensors a library has ------------*- C++ -*-===//
//
// The header of a library's weights has a checksum of the tensors that they
// were packed from. For --verify to compute that again, the library's record
// ends with a line that lists their parameters, by BoundWeight::place:
//
//   weights 0 2 5=0 z3
//
// Parameters 0 and 2 are in the checksum, in that order. Parameter 5 was equal
// to 0, and is stored with it. Parameter 3 is state that starts from zeros.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_DRIVER_READBACK_WEIGHTSRECORD_H
#define THUNDERC_DRIVER_READBACK_WEIGHTSRECORD_H

#include "Weights/Bind.h"

namespace thunderc {

/// That line, or nothing if there are no weights. `prepare` may be null. It has
/// codes in place of weights that are quantised, so with `isQuantized` the
/// tensors for the checksum go to `sources`.
std::string recordWeights(ArrayRef<BoundWeight> bound, mlir::ModuleOp prepare,
                          bool isQuantized, std::vector<StringRef> &sources);

/// Fails unless `library`, whose record ends with `line`, was built from the
/// values in `files`. Those are by entry of `module`, which is just imported.
llvm::Error verifyWeights(StringRef line, mlir::ModuleOp module,
                          ArrayRef<std::vector<WeightFile>> files,
                          StringRef library);

} // namespace thunderc

#endif // THUNDERC_DRIVER_READBACK_WEIGHTSRECORD_H
