//===- Diagnostic.h - An error, as data -------------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_DIAGNOSTIC_H
#define THUNDERC_DRIVER_DIAGNOSTIC_H

#include "llvm/Support/JSON.h"

#include <functional>

namespace thunderc {

struct Diagnostic {
  /// In the order of mlir::DiagnosticSeverity.
  enum Severity : uint8_t { Note, Warning, Error, Remark };

  /// Writes `file:line:column: error: ...`, the source line and a caret.
  void print(llvm::raw_ostream &os, bool inColor) const;

  Severity severity = Error;
  std::string message;
  /// Empty if it is not about a file.
  std::string file = {};
  /// Both count from 1, and columns count bytes. 0 if it has no place.
  int64_t line = 0, column = 0;
  std::string source = {};
  std::vector<Diagnostic> notes = {};
};

using Diagnose = std::function<void(const Diagnostic &)>;

llvm::json::Value toJSON(const Diagnostic &diagnostic);
bool fromJSON(const llvm::json::Value &value, Diagnostic &diagnostic,
              llvm::json::Path path);

/// JSON has no way to write bytes that are not UTF-8, so those are replaced.
llvm::json::Value jsonString(llvm::StringRef text);
/// For text from outside. Nothing unless it is an object that is shallow enough
/// for LLVM's parser, which recurses.
std::optional<llvm::json::Object> parseJsonObject(llvm::StringRef text);

} // namespace thunderc

#endif // THUNDERC_DRIVER_DIAGNOSTIC_H
