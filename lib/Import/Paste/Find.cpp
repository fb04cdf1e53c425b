//===- Find.cpp - The traces in a text, and in its strings ----------------===//

#include "Paste/Find.h"

#include "Syntax/Lexer.h"

#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer::paste {

/// Two, for a notebook that holds the `repr` of a trace.
static constexpr unsigned maxLevelsOfStrings = 2;

void Excerpt::append(StringRef bytes, const char *origin) {
  pieces.push_back({copy.size(), origin});
  copy += bytes;
}

SMLoc Excerpt::originOf(SMLoc loc) const {
  if (!loc.isValid())
    return loc;
  size_t offset = loc.getPointer() - copy.data();
  const Piece &piece = *std::prev(llvm::partition_point(
      pieces, [&](const Piece &each) { return each.offset <= offset; }));
  loc = SMLoc::getFromPointer(piece.origin + (offset - piece.offset));
  return source ? source->originOf(loc) : loc;
}

static void appendUnescaped(Excerpt &excerpt, StringRef contents) {
  for (;;) {
    StringRef plain = contents.take_until([](char c) { return c == '\\'; });
    excerpt.append(plain, plain.data());
    contents = contents.substr(plain.size() + 1);
    if (contents.empty())
      return;
    std::string character;
    syntax::unescape(contents, character);
    if (character != "\x1b" || !consumeColour(contents, "["))
      excerpt.append(character, plain.end());
  }
}

/// Takes the next string of a line, and gives what is between its quotes. It
/// may have been cut short. What precedes it goes to `gap`.
static StringRef takeString(StringRef &line, StringRef &gap) {
  size_t open = line.find_first_of("\"'");
  // An apostrophe opens none, but `b'` does.
  while (open != line.npos && open >= 2 && llvm::isAlnum(line[open - 1]) &&
         llvm::isAlnum(line[open - 2]))
    open = line.find_first_of("\"'", open + 1);
  gap = line.take_front(open);
  size_t close = gap.size() + 1;
  while (close < line.size() && line[close] != line[open])
    close += line[close] == '\\' ? 2 : 1;
  StringRef contents = line.slice(gap.size() + 1, close);
  line = line.substr(close + 1);
  return contents;
}

/// The contents of the strings that hold lines of text, as notebooks, JSON logs
/// and Python's `repr` write them.
static Excerpt unquote(ArrayRef<StringRef> lines) {
  Excerpt excerpt;
  // A notebook and pprint give a text as several strings, one on each line.
  bool mayContinue = false;
  auto add = [&](StringRef contents, bool continues) {
    if (!continues)
      excerpt.append("\n", contents.data());
    appendUnescaped(excerpt, contents);
  };
  for (StringRef line : lines)
    for (StringRef rest = line, gap; !rest.empty();) {
      StringRef contents = takeString(rest, gap);
      if (gap.contains("\\n")) {
        add(line.substr(gap.data() - line.data()), /*continues=*/false);
        break;
      }
      bool continues = mayContinue && gap.data() == line.data() &&
                       gap.trim().empty() && !rest.starts_with(":");
      bool isText = continues || contents.contains("\\n") ||
                    contents.contains(R"(\"calls\")");
      if (isText)
        add(contents, continues);
      mayContinue = isText && (rest.empty() || rest == ",");
      if (mayContinue)
        break;
    }
  return excerpt;
}

std::vector<Found> findTraces(StringRef text) {
  std::shared_ptr<Excerpt> strings;
  for (unsigned level = 0;; ++level) {
    std::vector<StringRef> lines = splitLines(text);
    std::vector<Found> all = findJson(lines), found;
    llvm::move(findPython(lines), std::back_inserter(all));
    llvm::sort(all, [](const Found &a, const Found &b) {
      return a.span.begin() < b.span.begin();
    });
    // What a JSON trace quotes in a comment is no further trace.
    for (Found &trace : all)
      if (found.empty() || found.back().span.end() <= trace.span.begin())
        found.emplace_back(std::move(trace)).excerpt.source = strings;
    if (!found.empty() || level == maxLevelsOfStrings)
      return found;
    auto inner = std::make_shared<Excerpt>(unquote(lines));
    inner->source = std::exchange(strings, inner);
    text = strings->text();
  }
}

} // namespace thunderc::importer::paste
