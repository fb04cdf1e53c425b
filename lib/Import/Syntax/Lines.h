//===- Lines.h - The lines of a trace, as people paste them -----*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_LINES_H
#define THUNDERC_IMPORT_SYNTAX_LINES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <optional>
#include <vector>

namespace thunderc::importer::syntax {

/// The lines that are not blank. Of a diff's hunk, those of its new side.
std::vector<llvm::StringRef> splitLines(llvm::StringRef text);

struct Line {
  /// The indent of a line that lacks the margin: less than any other.
  static constexpr int foreign = -2;

  /// In columns, from the margin.
  int indent;
  /// Without the margin or the space around it. Never empty.
  llvm::StringRef text;
};

/// How many lines of other processes may stand between two of a program's
/// first.
constexpr size_t mostLinesBetween = 256;

/// What stands before each line of a program: a logger's prefix, a time, `> `,
/// a line's number. No list could name them all, so it is learnt from the text.
class Margin {
public:
  /// It is what `before`, which precedes the program on its first line, has in
  /// common with the start of the next line, but for the values of numbers.
  Margin(llvm::StringRef before, llvm::ArrayRef<llvm::StringRef> below);

  /// Nothing, if that leaves a blank, or if the line is another process's.
  std::optional<Line> strip(llvm::StringRef line) const;

private:
  /// False if `next` is another process's line.
  bool learn(llvm::StringRef before, llvm::StringRef next);

  struct Field {
    llvm::StringRef text;
    /// A number that tells processes apart, as in `rank0` or `pid=12`.
    bool isIdentity;
  };
  std::vector<Field> fields;
  bool endsInSpace = false;
};

/// Reads lines through a margin.
class Lines {
public:
  Lines(llvm::ArrayRef<llvm::StringRef> rest, const Margin &margin)
      : rest(rest), margin(margin) {
    advance();
  }

  bool empty() const { return !next; }
  const Line &front() const { return *next; }
  Line take() {
    last = *next;
    advance();
    return last;
  }
  /// What `take` gave last.
  const Line &previous() const { return last; }

private:
  void advance() {
    for (next.reset(); !next && !rest.empty();)
      next = margin.strip(rest.consume_front());
  }

  llvm::ArrayRef<llvm::StringRef> rest;
  const Margin &margin;
  std::optional<Line> next;
  Line last = {};
};

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_LINES_H
