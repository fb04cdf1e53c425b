//===- Branches.h - What a trace assumes of its numbers ---------*- C++ -*-===//
//
// With `cache="symbolic values"`, Thunder traces the arithmetic on sizes and
// numbers, and annotates each result with the value that it had. Where Python
// then branched on one, all that is left is a line whose result is unused.
// Thunder checks none of those. Here they become calls of
// `thunderc.traced_branch`, so that a JSON trace holds them too.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_INTERPRETER_BRANCHES_H
#define THUNDERC_IMPORT_INTERPRETER_BRANCHES_H

#include "Syntax/Syntax.h"

namespace thunderc::importer {

/// Leaves alone a graph with no symbolic parameter.
void guardBranches(syntax::Graph &graph);

/// For a call that was refused, perhaps since it needs a constant, such as a
/// dimension: fixes its numbers at their traced values. False if it has none.
bool fixNumbersOfCall(syntax::Graph &graph, llvm::SMLoc call);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_BRANCHES_H
