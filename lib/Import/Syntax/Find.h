//===- Find.h - The programs in a file --------------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_FIND_H
#define THUNDERC_IMPORT_SYNTAX_FIND_H

#include "Refusal.h"
#include "Syntax/Program.h"

#include "llvm/Support/SourceMgr.h"

namespace thunderc::importer::syntax {

/// Something in a file that looks like a program.
struct Candidate {
  /// Only the likeliest of a file count, since a bug report has the user's own
  /// source beside the trace, and a log has other JSON.
  enum Likelihood : uint8_t { Doubtful, CommentedOut, Likely };

  Likelihood likelihood;
  std::string name;
  SMLoc loc;
  /// A function of Python's is the computation, whatever its name.
  Program program = {};
  /// Why it cannot be read. That matters only if it is chosen.
  std::optional<Refusal> refusal = {};
  /// Where its text ends, if that is JSON.
  const char *endOfJson = nullptr;
};

/// The functions and classes that Thunder or FX printed.
std::vector<Candidate> findPython(ArrayRef<StringRef> lines);
/// The JSON traces.
std::vector<Candidate> findJson(ArrayRef<StringRef> lines);

/// Reads the main buffer's program with that number, from 1; or for 0, its only
/// one. A prologue comes with the traces that follow it.
Candidate chooseProgram(const llvm::SourceMgr &sources, unsigned choice);

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_FIND_H
