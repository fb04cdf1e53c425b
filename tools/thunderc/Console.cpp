//===- Console.cpp - What goes to stderr ----------------------------------===//

#include "Console.h"
#include "Outcome.h"
#include "thunderc/Loader/Printable.h"

#include "llvm/Support/Process.h"

using namespace thunderc::tool;
using llvm::errs;
using llvm::sys::Process;

bool Console::isInteractive() const {
  return flags.diagnostics == "text" && errs().is_displayed() &&
         Process::GetEnv("TERM") != "dumb";
}

void Console::clearProgress() {
  if (std::exchange(hasProgress, false))
    errs() << "\r\033[K";
}

void Console::report(const Diagnostic &diagnostic) {
  clearProgress();
  if (flags.diagnostics == "json") {
    errs() << formatJson(toJSON(diagnostic));
    return;
  }
  bool suitsColor =
      isInteractive() && Process::GetEnv("NO_COLOR").value_or("").empty();
  diagnostic.print(errs(), flags.color == "always" ||
                               (flags.color == "auto" && suitsColor));
}

void Console::showProgress(llvm::StringRef text) {
  if (!isInteractive())
    return;
  // With wrapping off, a long line stays one that can be replaced.
  errs() << "\r\033[K\033[?7l" + printable(text) + "\033[?7h";
  hasProgress = true;
}

void Console::summarize(llvm::StringRef text, bool isImportant) {
  clearProgress();
  if (flags.diagnostics == "text" && (isImportant || isInteractive()))
    errs() << "thunderc: " << text << '\n';
}
