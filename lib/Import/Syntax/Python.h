//===- Python.h - Parsing the Python that Thunder and FX print --*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_PYTHON_H
#define THUNDERC_IMPORT_SYNTAX_PYTHON_H

#include "Syntax/Lines.h"
#include "Syntax/Syntax.h"

namespace thunderc::importer::syntax {

// In both, `header` starts with `def`, and `lines` follow it.

Graph parseThunder(const Line &header, Lines &lines);
/// With the classes that are nested in it, if the line of its own is given.
Graph parseFx(const std::optional<Line> &owner, const Line &header,
              Lines &lines);

/// What follows the keyword, as in `class <lambda>(` or `def f(`.
StringRef definedName(StringRef text);

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_PYTHON_H
