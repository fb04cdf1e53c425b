//===- Header.h - Typed functions for C and C++ -----------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_OUTPUT_HEADER_H
#define THUNDERC_DRIVER_OUTPUT_HEADER_H

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// Writes a header with a function for each entry, for a module whose
/// signatures are final.
mlir::LogicalResult makeHeader(mlir::ModuleOp module, llvm::StringRef name,
                               bool isCuda, std::string &text);

} // namespace thunderc

#endif // THUNDERC_DRIVER_OUTPUT_HEADER_H
