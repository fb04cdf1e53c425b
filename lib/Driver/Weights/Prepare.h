//===- Prepare.h - The program that packs weights ---------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTS_PREPARE_H
#define THUNDERC_DRIVER_WEIGHTS_PREPARE_H

#include "thunderc/Target/Cpu.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// For code that the compiler runs, whatever the target. It runs on any host,
/// and gives the same bytes there.
constexpr llvm::StringLiteral baselineCpu = "x86-64-v2";

/// What fold-constants splits off; null if there are no weights. It is kept
/// apart from the program's module, since it is compiled for another machine.
using Prepare = mlir::OwningOpRef<mlir::ModuleOp>;

/// Takes it out of the module.
Prepare setAside(mlir::ModuleOp module);

/// Takes it to loops, and returns the CPU that it is then meant for.
llvm::Expected<Cpu> lowerPrepare(mlir::ModuleOp prepare, bool optimize);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_PREPARE_H
