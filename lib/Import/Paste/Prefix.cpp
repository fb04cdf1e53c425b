//===- Prefix.cpp - What logs and diffs put before each line --------------===//

#include "Paste/Find.h"

#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer::paste {

std::vector<StringRef> splitLines(StringRef text) {
  std::vector<StringRef> lines;
  for (bool isInHunk = false; !text.empty();) {
    StringRef line =
        text.take_until([](char c) { return c == '\n' || c == '\r'; });
    text = text.substr(line.size() + 1);
    line = line.rtrim();
    if (line.empty())
      continue;
    if (!isInHunk || !StringRef(" +-\\").contains(line.front())) {
      isInHunk = line.starts_with("@@ -") || line == "```diff";
      lines.push_back(line);
    } else if (line.size() > 1 && (line[0] == ' ' || line[0] == '+')) {
      lines.push_back(line.drop_front());
    }
  }
  return lines;
}

/// Takes a number, a word or another character, after any space.
static StringRef takeField(StringRef &text) {
  text = text.ltrim();
  size_t size = std::max({text.take_while(llvm::isDigit).size(),
                          text.take_while(llvm::isAlpha).size(), size_t(1)});
  StringRef field = text.take_front(size);
  text = text.substr(size);
  return field;
}

static bool isNumber(StringRef field) {
  return !field.empty() && llvm::isDigit(field.front());
}

static bool areAlike(StringRef a, StringRef b) {
  return a == b || (isNumber(a) && isNumber(b));
}

/// A single letter is a level or part of a date: `I0102`, `T03:04`.
static bool endsInLabel(StringRef text) {
  text = text.take_back(4);
  if (!text.empty() && StringRef("-_=[").contains(text.back()))
    text = text.drop_back();
  return text.size() >= 3 && llvm::all_of(text.take_back(3), llvm::isAlpha);
}

Prefix::Prefix(StringRef before, ArrayRef<StringRef> below) {
  for (StringRef next : below.take_front(maxLinesBetween))
    if (match(before, next))
      return;
}

bool Prefix::match(StringRef before, StringRef next) {
  fields.clear();
  for (StringRef rest = before;;) {
    StringRef field = takeField(rest), other = takeField(next);
    // Code may start with the same quote or brace by chance.
    if (field.empty() || field == "\"" || field == "{" ||
        !areAlike(field, other))
      return true;
    bool isProcessId =
        isNumber(field) &&
        endsInLabel(before.take_front(field.data() - before.data()));
    fields.push_back({field, isProcessId});
    endsInSpace = !rest.empty() && llvm::isSpace(rest.front());
    if (isProcessId && field != other)
      return false;
  }
}

/// The column that `text` leads to from `column`.
static int columnAfter(StringRef text, int column) {
  constexpr int tabStop = 8;
  for (char c : text)
    column += c == '\t' ? tabStop - column % tabStop : 1;
  return column;
}

std::optional<Line> Prefix::strip(StringRef line) const {
  const Line bare{missing, line.ltrim()};
  StringRef rest = line;
  for (const Field &expected : fields) {
    StringRef field = takeField(rest);
    if (!areAlike(field, expected.text))
      return bare;
    if (expected.isProcessId && field != expected.text)
      return std::nullopt;
  }
  if (rest.empty())
    return std::nullopt;
  // Or the `34)` of a wrapped line would pass for a line's number.
  if (endsInSpace && !llvm::isSpace(rest.front()))
    return bare;
  int start = columnAfter(line.drop_back(rest.size()), 0);
  return Line{columnAfter(rest.take_while(llvm::isSpace), start) - start,
              rest.ltrim()};
}

std::optional<Line> Prefix::peek(ArrayRef<StringRef> &lines) const {
  for (; !lines.empty(); lines.consume_front())
    if (std::optional<Line> line = strip(lines.front()))
      return line;
  return std::nullopt;
}

} // namespace thunderc::importer::paste
