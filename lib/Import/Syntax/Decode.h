//===- Decode.h - A file's text, as it is shown -----------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_DECODE_H
#define THUNDERC_IMPORT_SYNTAX_DECODE_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace thunderc::importer::syntax {

/// What an editor or a terminal would show, in UTF-8 and with the same lines.
/// Outside strings, ASCII's characters replace their typographic look-alikes.
std::string decode(llvm::StringRef bytes);

/// If `text` starts with the rest of a colour code, `[1;31m`, drops that.
bool consumeColour(llvm::StringRef &text);

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_DECODE_H
