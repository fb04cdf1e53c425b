//===- Verify.cpp - Whether a library was built from a trace --------------===//

#include "Diagnostics/DiagnosticHandler.h"
#include "ReadBack/ReadBack.h"
#include "Weights/Bind.h"
#include "Weights/Checksums.h"
#include "thunderc/Driver/Driver.h"
#include "thunderc/Prims/Entry.h"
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
  StringRef program = *record, weights = takeSources(program);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  DiagnosticHandler diagnostics(sources, context, options.diagnose);
  mlir::OwningOpRef<mlir::ModuleOp> module =
      verifyTrace(sources, context, options.import, program, library);
  if (!module)
    return false;
  // An archive's own tensors need not have been used.
  if (weights.empty() && options.weights.empty())
    return true;
  std::vector<WeightFile> files;
  llvm::Error error =
      weightFilesOf(sources, options.weights, options.import).moveInto(files);
  if (!error && (weights.empty() || files.empty()))
    options.diagnose(
        {Diagnostic::Warning,
         "the values of weights and constants were not compared: " +
             (weights.empty() ? library.str() + " has no record of any"
                              : "that takes --weights")});
  else if (!error)
    error = compareSources(weights, Signature::of(entriesOf(*module).front()),
                           files, library);
  if (!error)
    return true;
  options.diagnose({.message = toString(std::move(error))});
  return false;
}
