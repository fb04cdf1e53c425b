//===- Generate.h - The levels below MLIR -----------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_GENERATE_H
#define THUNDERC_DRIVER_GENERATE_H

#include "thunderc/Driver/Driver.h"

namespace thunderc {

/// Takes a module in the LLVM dialect to what the options ask for. `prepare`
/// may be null.
llvm::Expected<Compiled> generate(mlir::ModuleOp module, mlir::ModuleOp prepare,
                                  const Cpu &cpu, const Options &options);

} // namespace thunderc

#endif // THUNDERC_DRIVER_GENERATE_H
