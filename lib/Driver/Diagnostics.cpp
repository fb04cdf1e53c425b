//===- Diagnostics.cpp - Errors as a user sees them -----------------------===//

#include "Diagnostics.h"

#include "mlir/IR/Location.h"
#include "llvm/Support/WithColor.h"

using namespace thunderc;
using llvm::SourceMgr;
using llvm::StringRef;

/// Text from a trace must not drive the terminal.
static std::string printable(StringRef text) {
  std::string result = text.str();
  for (char &c : result)
    if ((c >= 0 && c < ' ' && c != '\t') || c == '\x7f')
      c = '?';
  return result;
}

static void print(const SourceMgr &sources,
                  const mlir::Diagnostic &diagnostic) {
  // In the order of mlir::DiagnosticSeverity.
  static constexpr SourceMgr::DiagKind kinds[] = {
      SourceMgr::DK_Note, SourceMgr::DK_Warning, SourceMgr::DK_Error,
      SourceMgr::DK_Remark};
  constexpr size_t longestLine = 400;

  const llvm::MemoryBuffer &file =
      *sources.getMemoryBuffer(sources.getMainFileID());
  auto place = diagnostic.getLocation()->findInstanceOf<mlir::FileLineColLoc>();
  unsigned line = place ? std::max(place.getLine(), 1U) : 1;
  unsigned column = place ? std::max(place.getColumn(), 1U) : 1;
  const char *start = sources.getBufferInfo(sources.getMainFileID())
                          .getPointerForLineNumber(line);
  StringRef text =
      StringRef(start, start ? file.getBufferEnd() - start : 0)
          .take_until([](char c) { return c == '\n' || c == '\r'; })
          .take_front(column + longestLine);
  llvm::SMDiagnostic(sources, llvm::SMLoc::getFromPointer(start),
                     printable(file.getBufferIdentifier()),
                     static_cast<int>(line), static_cast<int>(column) - 1,
                     kinds[llvm::to_underlying(diagnostic.getSeverity())],
                     printable(diagnostic.str()), printable(text), {})
      .print(nullptr, llvm::errs(), llvm::errs().has_colors());
  for (const mlir::Diagnostic &note : diagnostic.getNotes())
    if (llvm::isa<mlir::UnknownLoc>(note.getLocation()))
      llvm::WithColor::note() << printable(note.str()) << '\n';
    else
      print(sources, note);
}

DiagnosticPrinter::DiagnosticPrinter(const SourceMgr &sources,
                                     mlir::MLIRContext &context)
    : ScopedDiagnosticHandler(&context,
                              [&sources](mlir::Diagnostic &diagnostic) {
                                print(sources, diagnostic);
                              }) {}
