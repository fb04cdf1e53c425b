//===- Find.h - From pasted text to clean traces ----------------*- C++ -*-===//
//
// This stage is text to text. It finds each trace in a log, a diff or a
// notebook, and writes it as Thunder, FX or a JSON printer did. The parsers in
// Syntax see only that.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_PASTE_FIND_H
#define THUNDERC_IMPORT_PASTE_FIND_H

#include "Refusal.h"
#include "Syntax/Lines.h"
#include "Syntax/Syntax.h"

#include <memory>

namespace thunderc::importer::paste {
using llvm::SMLoc;
using syntax::Line;

/// Text that is put together from parts of the file.
class Excerpt {
public:
  void append(StringRef bytes, const char *origin);
  StringRef text() const { return copy; }
  /// Where in the file a place in `text` came from.
  SMLoc originOf(SMLoc loc) const;

  /// What the parts were taken from, if that is not the file itself.
  std::shared_ptr<const Excerpt> source;

private:
  struct Piece {
    size_t offset;
    const char *origin;
  };
  std::string copy;
  std::vector<Piece> pieces;
};

/// The clean text of one trace.
struct Found {
  std::string name;
  /// The part of the searched text from its `def` or `{` on.
  StringRef span;
  Excerpt excerpt = {};
  /// A flaw that only the text around it shows.
  std::optional<Refusal> damage = {};

  bool isJson() const { return span.starts_with("{"); }
};

/// All the traces in a text, in order.
std::vector<Found> findTraces(StringRef text);
std::vector<Found> findPython(ArrayRef<StringRef> lines);
std::vector<Found> findJson(ArrayRef<StringRef> lines);

/// The lines that are not blank. Of a diff's hunk, those of its new side.
std::vector<StringRef> splitLines(StringRef text);
/// Drops a colour code that starts with `introducer`, such as `ESC[1;31m`.
bool consumeColour(StringRef &text, StringRef introducer);

/// How many lines of other processes may stand between a trace's first two.
constexpr size_t maxLinesBetween = 256;

/// What stands before each line of a trace: a logger's tag, a time, `> `, a
/// line number. No list could name them all, so it is taken from the text.
class Prefix {
public:
  /// The indent of a line that lacks the prefix.
  static constexpr int missing = -1;

  /// It is what `before`, which precedes the trace on its first line, has in
  /// common with the start of the next line, apart from the values of numbers.
  Prefix(StringRef before, ArrayRef<StringRef> below);

  /// Nothing, if that leaves a blank, or if the line is another process's.
  std::optional<Line> strip(StringRef line) const;
  /// Drops the lines of which `strip` leaves nothing, and strips the next.
  std::optional<Line> peek(ArrayRef<StringRef> &lines) const;

private:
  /// False if `next` is another process's line.
  bool match(StringRef before, StringRef next);

  struct Field {
    StringRef text;
    /// A number that tells processes apart, as in `rank0` or `pid=12`.
    bool isProcessId;
  };
  std::vector<Field> fields;
  bool endsInSpace = false;
};

} // namespace thunderc::importer::paste

#endif // THUNDERC_IMPORT_PASTE_FIND_H
