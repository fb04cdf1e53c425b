//===- Lines.h - The lines of a trace ---------------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_LINES_H
#define THUNDERC_IMPORT_SYNTAX_LINES_H

#include "llvm/ADT/StringRef.h"

#include <vector>

namespace thunderc::importer::syntax {

struct Line {
  unsigned indent;
  /// Without the space around it. Never empty.
  llvm::StringRef text;
};

/// The lines that are not blank.
std::vector<Line> splitLines(llvm::StringRef text);

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_LINES_H
