//===- DiagnosticHandler.cpp - MLIR's diagnostics as ours -----------------===//

#include "Diagnostics/DiagnosticHandler.h"

#include "thunderc/Import/SourceLine.h"

using namespace thunderc;
using llvm::SourceMgr;
using llvm::StringRef;

static Diagnostic convert(const SourceMgr &sources,
                          const mlir::Diagnostic &original) {
  constexpr size_t longestLine = 400;
  Diagnostic diagnostic{
      .severity = static_cast<Diagnostic::Severity>(original.getSeverity()),
      .message = original.str()};
  if (diagnostic.severity == Diagnostic::Note &&
      llvm::isa<mlir::UnknownLoc>(original.getLocation()))
    return diagnostic;

  SourceLine source = SourceLine::of(original.getLocation(), sources);
  const llvm::MemoryBuffer &input =
      *sources.getMemoryBuffer(sources.getMainFileID());
  // In a text, the start stands for the whole.
  unsigned least = source.node ? 0 : 1;
  diagnostic.file = source.file;
  diagnostic.line = std::max(source.line, least);
  diagnostic.column = std::max(source.column, least);
  // The bytes of a file that is no text would tell nobody anything.
  if (source.node || !input.getBuffer().take_front(longestLine).contains('\0'))
    diagnostic.source = source.text.take_front(diagnostic.column + longestLine);
  if (StringRef node = source.node.value_or(""); !node.empty())
    diagnostic.notes.push_back(
        {Diagnostic::Note,
         ("at '" + node + "' in " + input.getBufferIdentifier()).str()});
  for (const mlir::Diagnostic &note : original.getNotes())
    diagnostic.notes.push_back(convert(sources, note));
  return diagnostic;
}

DiagnosticHandler::DiagnosticHandler(const SourceMgr &sources,
                                     mlir::MLIRContext &context,
                                     const Diagnose &diagnose)
    : ScopedDiagnosticHandler(&context, [&](mlir::Diagnostic &diagnostic) {
        diagnose(convert(sources, diagnostic));
      }) {}
