//===- Variants.h - One program for several CPUs ----------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_GENERATE_VARIANTS_H
#define THUNDERC_DRIVER_GENERATE_VARIANTS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace thunderc {

/// The passes, in three parts. Each variant goes through the first and the last
/// by itself. All go through the second together, and so share the weights that
/// they pack alike.
struct Pipeline {
  Pipeline(mlir::MLIRContext &context, mlir::TimingScope &timing);

  /// The first module receives what the second part adds.
  mlir::LogicalResult run(llvm::ArrayRef<mlir::ModuleOp> variants);

  mlir::PassManager shaping, folding, scheduling;
};

/// Gives the kernels of a variant other than the first names of their own.
void renameKernels(mlir::ModuleOp variant, llvm::StringRef cpu);

} // namespace thunderc

#endif // THUNDERC_DRIVER_GENERATE_VARIANTS_H
