//===- Lines.cpp - The lines of a trace -----------------------------------===//

#include "Syntax/Lines.h"

#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer::syntax {

std::vector<Line> splitLines(llvm::StringRef text) {
  std::vector<Line> lines;
  for (llvm::StringRef line : llvm::split(text, '\n'))
    if (llvm::StringRef trimmed = line.trim(); !trimmed.empty())
      lines.push_back({unsigned(trimmed.data() - line.data()), trimmed});
  return lines;
}

} // namespace thunderc::importer::syntax
