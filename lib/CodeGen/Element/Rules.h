//===- Rules.h - The meaning of each function, by kind ----------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_ELEMENT_RULES_H
#define THUNDERC_CODEGEN_ELEMENT_RULES_H

#include "Element/Element.h"

namespace thunderc {

// Both take every function that accepts `dtype` but `where`, which
// ElementEmitter::apply handles for all kinds at once.

/// Bools are unsigned integers of one bit here.
Lanes applyToIntegers(Function function, DType dtype,
                      llvm::ArrayRef<Lanes> operands);
Lanes applyToFloats(Function function, DType dtype,
                    llvm::ArrayRef<Lanes> operands, Hints hints);

} // namespace thunderc

#endif // THUNDERC_CODEGEN_ELEMENT_RULES_H
