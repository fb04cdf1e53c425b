//===- Guards.h - A prologue as part of the signature -----------*- C++ -*-===//
//
// Guards are data, not code: the runtime checks them in its one walk over the
// arguments. Those are the user's positional ones, then each value that only
// Python can reach, named by its path, and last a dict of the keyword ones.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_INTERPRETER_GUARDS_H
#define THUNDERC_IMPORT_INTERPRETER_GUARDS_H

#include "Syntax/Program.h"
#include "Values/Boundary.h"

namespace thunderc::importer {

struct Journal;

/// Declares the arguments as the prologue describes them, runs the computation
/// and any epilogue, and gives the result.
Object runGuarded(const syntax::Program &program, Boundary &boundary,
                  Journal &journal);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_GUARDS_H
