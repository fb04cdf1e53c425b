//===- Console.h - What goes to stderr --------------------------*- C++ -*-===//

#ifndef THUNDERC_TOOL_CONSOLE_H
#define THUNDERC_TOOL_CONSOLE_H

#include "CommandLine.h"
#include "thunderc/Driver/Diagnostic.h"

namespace thunderc::tool {

class Console {
public:
  explicit Console(const Flags &flags) : flags(flags) {}

  void report(const Diagnostic &diagnostic);
  /// On a terminal, a line that whatever comes next replaces.
  void showProgress(llvm::StringRef text);
  /// A last line. Only a terminal gets one that is not important.
  void summarize(llvm::StringRef text, bool isImportant);

private:
  bool isInteractive() const;
  void clearProgress();

  const Flags &flags;
  bool hasProgress = false;
};

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_CONSOLE_H
