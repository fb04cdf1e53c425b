//===- Diagnostics.h - Errors as a user sees them ---------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_DIAGNOSTICS_H
#define THUNDERC_DRIVER_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/SourceMgr.h"

namespace thunderc {

/// While it lives, prints `file:line:column: error: ...`, the line and a caret.
/// Unlike MLIR's own handler, it opens no file that a location names.
class DiagnosticPrinter : public mlir::ScopedDiagnosticHandler {
public:
  DiagnosticPrinter(const llvm::SourceMgr &sources, mlir::MLIRContext &context);
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_DIAGNOSTICS_H
