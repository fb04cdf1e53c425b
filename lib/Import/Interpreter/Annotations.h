//===- Annotations.h - Changing the types that a trace states ---*- C++ -*-===//

#ifndef THUNDERC_IMPORT_INTERPRETER_ANNOTATIONS_H
#define THUNDERC_IMPORT_INTERPRETER_ANNOTATIONS_H

#include "Syntax/Syntax.h"

namespace thunderc::importer {

/// Puts right the dtypes that Thunder is known to print wrongly.
void correctAnnotations(syntax::Graph &graph);
/// Carries out `--layout option`.
void stateLayout(syntax::Graph &graph, StringRef option);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_ANNOTATIONS_H
