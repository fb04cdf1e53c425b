//===- Lines.h - Reading Python line by line --------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_LINES_H
#define THUNDERC_IMPORT_SYNTAX_LINES_H

#include "llvm/ADT/StringRef.h"

namespace thunderc::importer::syntax {

struct Line {
  int indent = 0;
  /// Without the indentation.
  llvm::StringRef text;

  bool isComment() const { return text.starts_with("#"); }
};

/// Lines of one block may be this many columns apart, as they are behind line
/// numbers that gain a digit.
constexpr int indentTolerance = 1;

/// The lines of a text that is indented with spaces, and has no blank ones.
class Lines {
public:
  explicit Lines(llvm::StringRef text) : rest(text) { take(); }

  bool empty() const { return next.text.empty(); }
  const Line &front() const { return next; }
  Line take() {
    auto [line, after] = rest.split('\n');
    rest = after;
    llvm::StringRef text = line.ltrim(' ');
    last = std::exchange(next, {int(line.size() - text.size()), text});
    return last;
  }
  /// What `take` gave last.
  const Line &previous() const { return last; }

private:
  llvm::StringRef rest;
  Line next, last;
};

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_LINES_H
