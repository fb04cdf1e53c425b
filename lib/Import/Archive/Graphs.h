//===- Graphs.h - An archive's graphs ---------------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_ARCHIVE_GRAPHS_H
#define THUNDERC_IMPORT_ARCHIVE_GRAPHS_H

#include "Archive/Origins.h"
#include "Syntax/Syntax.h"

namespace thunderc::importer::archive {

/// Reads a `Graph` as FX would print it. A constant among its inputs has no
/// name in the archive, and gets its number.
syntax::Graph readGraph(const syntax::Node &json, Origins &origins);

} // namespace thunderc::importer::archive

#endif // THUNDERC_IMPORT_ARCHIVE_GRAPHS_H
