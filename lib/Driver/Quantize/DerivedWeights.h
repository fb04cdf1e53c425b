//===- DerivedWeights.h - Weights that the compiler makes -------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_DERIVEDWEIGHTS_H
#define THUNDERC_DRIVER_QUANTIZE_DERIVEDWEIGHTS_H

#include "thunderc/Driver/WeightFiles.h"
#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Weights.h"

namespace thunderc {

StringRef bytesOf(const auto &values) {
  return {reinterpret_cast<const char *>(values.data()),
          values.size() * sizeof(*values.data())};
}

/// The start of the name of each weight that is made from this one.
inline std::string derivedPrefixOf(prims::WeightOp weight) {
  return WeightName::parse(weight.getName()).parameter.str() + derivedMark;
}

/// Adds a tensor with its own copy of the bytes.
const StoredTensor &addTensor(WeightMatches &weights, const std::string &name,
                              DType dtype, ArrayRef<Expr> sizes,
                              StringRef bytes);
/// The op that reads such a tensor.
prims::WeightOp weightOf(prims::Builder &b, StringRef name, DType dtype,
                         ArrayRef<Expr> sizes);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_DERIVEDWEIGHTS_H
