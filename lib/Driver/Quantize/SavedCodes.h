//===- SavedCodes.h - The file of --save-codes and --codes ------*- C++ -*-===//
//
// It is a safetensors file. A weight has KEY.codes and KEY.scales, and may have
// KEY.factors and the flag KEY.light. `Rounded` explains them.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_DRIVER_QUANTIZE_SAVEDCODES_H
#define THUNDERC_DRIVER_QUANTIZE_SAVEDCODES_H

#include "Quantize/Matrices.h"

namespace thunderc {

/// The format's version, as a tensor of one byte.
StoredTensor codesVersion();
/// Fails if the file is of a later version.
llvm::Error checkCodesVersion(const WeightFile &file);

/// What a weight's tensors are saved under. It is a hash of the weight's
/// values, since another export of the model may name it differently.
std::string keyOf(const Matrix &matrix, const WeightMatches &weights);

/// One of the tensors that replace a weight, renamed for the file.
StoredTensor nameForSaving(StoredTensor tensor, StringRef key);

/// Nothing if the file has no codes under this key, or none that suit the way
/// in which this program reads the weight.
std::optional<Rounded> findSaved(const WeightFile &file, const Matrix &matrix,
                                 StringRef key);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_SAVEDCODES_H
