//===- DiagnosticHandler.cpp - MLIR's diagnostics as ours -----------------===//

#include "Diagnostics/DiagnosticHandler.h"

#include "mlir/IR/Location.h"

using namespace thunderc;
using llvm::SourceMgr;
using llvm::StringRef;

StringRef thunderc::sourceLine(const SourceMgr &sources, unsigned line) {
  const auto &main = sources.getBufferInfo(sources.getMainFileID());
  const char *start = main.getPointerForLineNumber(line);
  return StringRef(start, start ? main.Buffer->getBufferEnd() - start : 0)
      .take_until([](char c) { return c == '\n' || c == '\r'; });
}

static Diagnostic convert(const SourceMgr &sources,
                          const mlir::Diagnostic &original) {
  constexpr size_t longestLine = 400;
  Diagnostic diagnostic{
      .severity = static_cast<Diagnostic::Severity>(original.getSeverity()),
      .message = original.str()};
  if (diagnostic.severity == Diagnostic::Note &&
      llvm::isa<mlir::UnknownLoc>(original.getLocation()))
    return diagnostic;

  auto place = original.getLocation()->findInstanceOf<mlir::FileLineColLoc>();
  diagnostic.file =
      sources.getMemoryBuffer(sources.getMainFileID())->getBufferIdentifier();
  diagnostic.line = place ? std::max(place.getLine(), 1U) : 1;
  diagnostic.column = place ? std::max(place.getColumn(), 1U) : 1;
  diagnostic.source = sourceLine(sources, diagnostic.line)
                          .take_front(diagnostic.column + longestLine);
  // The bytes of a file that is no text would tell nobody anything.
  if (sources.getMemoryBuffer(sources.getMainFileID())
          ->getBuffer()
          .take_front(longestLine)
          .contains('\0'))
    diagnostic.source.clear();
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
