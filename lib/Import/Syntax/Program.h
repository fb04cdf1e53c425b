//===- Program.h - A computation, and what surrounds it ---------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_PROGRAM_H
#define THUNDERC_IMPORT_SYNTAX_PROGRAM_H

#include "Syntax/Syntax.h"

namespace thunderc::importer::syntax {

/// How a caller passes an exported program's inputs. Each of the two is a dict
/// from the arguments' names, whose leaves name the computation's parameters.
/// The parameters that they leave out are passed first.
struct Interface {
  Node arguments = {.kind = Node::Kind::Dict};
  Node keywords = {.kind = Node::Kind::Dict};
};

struct Program {
  Graph computation;
  /// Unpacks and checks the user's arguments.
  std::optional<Graph> prologue;
  /// Arranges the results as the user's function does. It needs a prologue.
  std::optional<Graph> epilogue;
  /// Never together with a prologue.
  std::optional<Interface> interface = {};
};

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_PROGRAM_H
