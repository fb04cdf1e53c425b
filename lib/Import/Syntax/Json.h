//===- Json.h - JSON traces -------------------------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_JSON_H
#define THUNDERC_IMPORT_SYNTAX_JSON_H

#include "Syntax/Program.h"

namespace thunderc::importer::syntax {

constexpr int64_t jsonVersion = 1;

/// Any JSON document, as literals, lists and dicts.
Node parseJsonDocument(StringRef text);
/// The format is described in docs/trace-formats.md.
Program parseJson(StringRef text);
void printJson(const Program &program, llvm::raw_ostream &os);

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_JSON_H
