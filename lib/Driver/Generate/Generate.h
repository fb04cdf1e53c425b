//===- Generate.h - The levels below MLIR -----------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_GENERATE_GENERATE_H
#define THUNDERC_DRIVER_GENERATE_GENERATE_H

#include "thunderc/Driver/Driver.h"

namespace thunderc {

/// Takes a module of loops for each CPU to what the options ask for. `prepare`
/// may be null, and `record`, which is for --verify, empty.
llvm::Error generate(llvm::ArrayRef<mlir::ModuleOp> variants,
                     mlir::ModuleOp prepare, const Cpu &cpu,
                     const Options &options, llvm::StringRef record,
                     Compiled &compiled);

} // namespace thunderc

#endif // THUNDERC_DRIVER_GENERATE_GENERATE_H
