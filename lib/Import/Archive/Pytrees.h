//===- Pytrees.h - How inputs and results are nested ------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_ARCHIVE_PYTREES_H
#define THUNDERC_IMPORT_ARCHIVE_PYTREES_H

#include "Syntax/Syntax.h"

namespace thunderc::importer::archive {

/// Nests the leaves as a serialised `TreeSpec` says. A class whose fields have
/// names becomes a dict, and a named tuple a tuple. If `namedTuples` is given,
/// it lists their fields, which become the keys of their items.
syntax::Node unflatten(const syntax::Node &spec, ArrayRef<syntax::Node> leaves,
                       const syntax::Node *namedTuples = nullptr);

} // namespace thunderc::importer::archive

#endif // THUNDERC_IMPORT_ARCHIVE_PYTREES_H
