//===- Header.h - A typed function for C and C++ ----------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_OUTPUT_HEADER_H
#define THUNDERC_DRIVER_OUTPUT_HEADER_H

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// Writes a header that defines NAME_call, for a module with its final
/// signature. Reports an error if that is not static.
mlir::LogicalResult makeHeader(mlir::ModuleOp module, llvm::StringRef name,
                               bool isCuda, std::string &text);

} // namespace thunderc

#endif // THUNDERC_DRIVER_OUTPUT_HEADER_H
