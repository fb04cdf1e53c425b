//===- Program.h - A computation, and what surrounds it ---------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_PROGRAM_H
#define THUNDERC_IMPORT_SYNTAX_PROGRAM_H

#include "Syntax/Syntax.h"

namespace thunderc::importer::syntax {

struct Program {
  Graph computation;
  /// Unpacks and checks the user's arguments.
  std::optional<Graph> prologue;
  /// Arranges the results as the user's function does. It needs a prologue.
  std::optional<Graph> epilogue;
};

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_PROGRAM_H
