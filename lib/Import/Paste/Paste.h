//===- Paste.h - Reading a trace as people paste it -------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_PASTE_PASTE_H
#define THUNDERC_IMPORT_PASTE_PASTE_H

#include "Syntax/Program.h"

#include "llvm/Support/SourceMgr.h"

namespace thunderc::importer::paste {

/// What a terminal or a browser would show, in UTF-8 and with the same lines.
/// Outside strings, typographic quotes and spaces become ASCII's.
std::string decode(StringRef bytes);

struct Chosen {
  syntax::Program program;
  bool isJson = false;
};

/// Parses the main buffer's program with that number, from 1; or for 0, its
/// only one. A prologue comes with the traces that follow it.
Chosen readProgram(const llvm::SourceMgr &sources, unsigned choice);

} // namespace thunderc::importer::paste

#endif // THUNDERC_IMPORT_PASTE_PASTE_H
