//===- FloatResults.h - Computing a module's tensors ------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_RUNNING_FLOATRESULTS_H
#define THUNDERC_DRIVER_RUNNING_FLOATRESULTS_H

#include "Running/SideProgram.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace thunderc {

/// Has an entry return just these tensors, as contiguous f32.
void returnAsFloats(mlir::func::FuncOp entry, ArrayRef<Value> results);

/// Builds a module of such entries. If their values reach the compiler's
/// output, `cpu` is `baselineCpu`, so that they are the same on any host.
llvm::Expected<SideProgram> buildForFloats(mlir::ModuleOp module, StringRef cpu,
                                           const WeightMatches &weights);

/// Calls such an entry, and visits each result with its number.
llvm::Error visitFloats(const SideProgram &program, size_t entry,
                        ArrayRef<thunderc_value> arguments,
                        function_ref<void(size_t, ArrayRef<float>)> visit);

} // namespace thunderc

#endif // THUNDERC_DRIVER_RUNNING_FLOATRESULTS_H
