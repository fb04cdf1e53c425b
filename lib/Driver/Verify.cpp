//===- Verify.cpp - Whether a library was built from a trace --------------===//

#include "Diagnostics.h"
#include "ReadBack.h"
#include "thunderc/Driver/Driver.h"
#include "thunderc/Target/RecordSection.h"

#include "llvm/Support/WithColor.h"

bool thunderc::verify(llvm::SourceMgr &sources, llvm::StringRef library,
                      const Options &options) {
  llvm::Expected<std::string> record =
      isIr(sources) ? llvm::createStringError("that takes a trace, not MLIR")
                    : readRecordSection(library);
  if (!record) {
    llvm::WithColor::error(llvm::errs(), "thunderc")
        << "cannot verify '" << library << "': " << toString(record.takeError())
        << '\n';
    return false;
  }
  if (!options.weights.empty())
    llvm::WithColor::warning(llvm::errs(), "thunderc")
        << "--verify compares programs, not the values of weights\n";
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  DiagnosticPrinter diagnostics(sources, context);
  return succeeded(
      verifyTrace(sources, context, options.import, *record, library));
}
