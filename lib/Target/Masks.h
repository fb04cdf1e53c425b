//===- Masks.h - Vectors of bools, without mask registers -------*- C++ -*-===//

#ifndef THUNDERC_TARGET_MASKS_H
#define THUNDERC_TARGET_MASKS_H

#include "llvm/IR/Function.h"

namespace thunderc {

/// Avoids the forms for which LLVM emits slow code on a CPU without AVX-512.
/// It runs after InstCombine, which would bring them back.
void simplifyMasks(llvm::Function &function);

} // namespace thunderc

#endif // THUNDERC_TARGET_MASKS_H
