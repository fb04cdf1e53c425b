//===- Excerpt.h - Text that is gathered from a file ------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_EXCERPT_H
#define THUNDERC_IMPORT_SYNTAX_EXCERPT_H

#include "Syntax/Find.h"

namespace thunderc::importer::syntax {

/// A copy of parts of a text, which knows where each came from.
class Excerpt {
public:
  /// The contents of the strings that hold lines of text, as notebooks, JSON
  /// logs and Python's `repr` write them.
  static Excerpt ofStrings(ArrayRef<StringRef> lines);

  void append(StringRef bytes, const char *origin);
  StringRef text() const { return copy; }
  /// Makes locations in `text` point to where that came from.
  void relocate(Candidate &candidate) const;

private:
  void appendUnescaped(StringRef contents);
  void relocate(SMLoc &loc) const;
  void relocate(Node &node) const;
  void relocate(Binding &binding) const;
  void relocate(Statement &statement) const;
  void relocate(Graph &graph) const;

  struct Piece {
    size_t offset;
    const char *origin;
  };
  std::string copy;
  std::vector<Piece> pieces;
};

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_EXCERPT_H
