//===- Verify.cpp - Whether a library was built from a trace --------------===//

#include "DiagnosticHandler.h"
#include "ReadBack.h"
#include "thunderc/Driver/Driver.h"
#include "thunderc/Target/RecordSection.h"

bool thunderc::verify(llvm::SourceMgr &sources, llvm::StringRef library,
                      const Options &options) {
  llvm::Expected<std::string> record =
      isIr(sources) ? llvm::createStringError("that takes a trace, not MLIR")
                    : readRecordSection(library);
  if (!record) {
    options.diagnose({.message = "cannot verify '" + library.str() +
                                 "': " + toString(record.takeError())});
    return false;
  }
  if (!options.weights.empty())
    options.diagnose({Diagnostic::Warning,
                      "--verify compares programs, not the values of weights"});
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  DiagnosticHandler diagnostics(sources, context, options.diagnose);
  return succeeded(
      verifyTrace(sources, context, options.import, *record, library));
}
