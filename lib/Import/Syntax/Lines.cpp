//===- Lines.cpp - The lines of a trace, as people paste them -------------===//

#include "Syntax/Lines.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

namespace thunderc::importer::syntax {
using llvm::StringRef;

std::optional<std::string> decode(StringRef bytes) {
  constexpr llvm::StringLiteral colourStart = "\x1b[";
  llvm::ArrayRef<char> raw(bytes.data(), bytes.size());
  std::string utf8;
  if (llvm::hasUTF16ByteOrderMark(raw) && raw.size() % 2 == 0 &&
      llvm::convertUTF16ToUTF8String(raw, utf8))
    bytes = utf8;
  else if (!bytes.consume_front("\xEF\xBB\xBF") && !bytes.contains(colourStart))
    return std::nullopt;

  std::string text;
  while (!bytes.empty()) {
    auto [plain, code] = bytes.split(colourStart);
    text += plain;
    bytes = code.ltrim("0123456789;");
    bytes.consume_front("m");
  }
  return text;
}

/// Drops what torchrun and TORCH_LOGS put before each line:
/// `[rank0]:I0102 03:04:05.678000 123 torch/a.py:45] [0/0] [__aot_graphs] `.
static StringRef dropLogPrefix(StringRef line) {
  if (line.starts_with("[rank") && line.contains("]:"))
    line = line.split("]:").second;
  bool isLogged = line.size() > 5 && StringRef("VDIWE").contains(line[0]) &&
                  llvm::all_of(line.substr(1, 4), llvm::isDigit) &&
                  line[5] == ' ' && line.contains(']');
  if (!isLogged)
    return line;
  do
    line = line.split(']').second;
  while (line.starts_with(" [") && line.contains(']'));
  return line.substr(1);
}

std::vector<Line> splitLines(StringRef text) {
  std::vector<Line> lines;
  for (StringRef logged : llvm::split(text, '\n')) {
    StringRef line = dropLogPrefix(logged), trimmed = line.trim();
    if (!trimmed.empty())
      lines.push_back({unsigned(trimmed.data() - line.data()), trimmed});
  }
  return lines;
}

} // namespace thunderc::importer::syntax
