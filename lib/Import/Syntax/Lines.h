//===- Lines.h - The lines of a trace, as people paste them -----*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_LINES_H
#define THUNDERC_IMPORT_SYNTAX_LINES_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>
#include <vector>

namespace thunderc::importer::syntax {

/// What an editor or a terminal would show, in UTF-8, if the bytes are anything
/// else: UTF-16, or text with a byte-order mark or colour codes.
std::optional<std::string> decode(llvm::StringRef bytes);

struct Line {
  unsigned indent;
  /// Without a logger's prefix or the space around it. Never empty.
  llvm::StringRef text;
};

/// The lines that are not blank.
std::vector<Line> splitLines(llvm::StringRef text);

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_LINES_H
