//===- Hints.h - What a nest shows about its values -------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_HINTS_H
#define THUNDERC_CODEGEN_LOOPS_HINTS_H

#include "Element/Element.h"

namespace thunderc::codegen {

/// For the ops in the body of a nest.
llvm::DenseMap<mlir::Operation *, Hints> findHints(mlir::Block &body);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_HINTS_H
