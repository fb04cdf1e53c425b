//===- Python.h - Parsing the Python that Thunder and FX print --*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_PYTHON_H
#define THUNDERC_IMPORT_SYNTAX_PYTHON_H

#include "Syntax/Syntax.h"

namespace thunderc::importer::syntax {

/// Parses one function, or one class and the contract below it. Locations point
/// into `text`, which has no blank lines and ends in a null.
Graph parseDefinition(StringRef text);

/// What follows the keyword, as in `class <lambda>(` or `def f(`.
StringRef definedName(StringRef text);

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_PYTHON_H
