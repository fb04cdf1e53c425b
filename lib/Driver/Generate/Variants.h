//===- Variants.h - One program for several CPUs ----------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_GENERATE_VARIANTS_H
#define THUNDERC_DRIVER_GENERATE_VARIANTS_H

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// Gives the kernels of a variant other than the first names of their own.
void renameKernels(mlir::ModuleOp variant, llvm::StringRef cpu);

} // namespace thunderc

#endif // THUNDERC_DRIVER_GENERATE_VARIANTS_H
