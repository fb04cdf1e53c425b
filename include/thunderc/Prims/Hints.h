//===- Hints.h - What the importer knows about an op ------------*- C++ -*-===//
//
// Each is a unit attribute that allows faster code. A pass may drop it.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_PRIMS_HINTS_H
#define THUNDERC_PRIMS_HINTS_H

#include "llvm/ADT/StringRef.h"

namespace thunderc::prims {

/// Of a dot whose operator was called on bf16. Eager may take its denormals as
/// 0, but not those of a product that the program itself has widened.
constexpr llvm::StringLiteral ofBf16AttrName = "prims.of_bf16";
/// Of an addition to a var_mean's mean: it adds 0, unless the variance is NaN.
constexpr llvm::StringLiteral runningMeanAttrName = "prims.running_mean";

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_HINTS_H
