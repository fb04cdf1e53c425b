//===- DiagnosticHandler.h - MLIR's diagnostics as ours ---------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_DIAGNOSTICS_DIAGNOSTICHANDLER_H
#define THUNDERC_DRIVER_DIAGNOSTICS_DIAGNOSTICHANDLER_H

#include "thunderc/Driver/Diagnostic.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/SourceMgr.h"

namespace thunderc {

/// While it lives, passes each diagnostic on with its line of source.
/// Unlike MLIR's own handler, it opens no file that a location names.
class DiagnosticHandler : public mlir::ScopedDiagnosticHandler {
public:
  DiagnosticHandler(const llvm::SourceMgr &sources, mlir::MLIRContext &context,
                    const Diagnose &diagnose);
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_DIAGNOSTICS_DIAGNOSTICHANDLER_H
