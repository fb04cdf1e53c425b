//===- FindJson.cpp - The JSON traces in a text ---------------------------===//

#include "Paste/Find.h"

namespace thunderc::importer::paste {
namespace {

/// A JSON object, as its braces alone show it.
struct Object {
  const StringRef *firstLine;
  const char *begin, *end = nullptr;
  bool hasParameters = false, hasCalls = false;
};

} // namespace

/// The outermost objects that have a trace's keys. One that is never closed
/// ends with the text.
static std::vector<Object> findObjects(ArrayRef<StringRef> lines) {
  std::vector<Object> open, found;
  auto close = [&](const char *end) {
    Object object = open.back();
    open.pop_back();
    object.end = end;
    // With `\n` after its brace, it is inside a string.
    if (!object.hasParameters || !object.hasCalls || object.begin[1] == '\\')
      return;
    while (!found.empty() && found.back().begin > object.begin)
      found.pop_back();
    found.push_back(object);
  };
  for (const StringRef &line : lines)
    for (size_t at = 0; (at = line.find_first_of("{}\"", at)) != line.npos;
         ++at) {
      if (line[at] == '{') {
        open.push_back({&line, line.data() + at});
      } else if (line[at] == '}' && !open.empty()) {
        close(line.data() + at + 1);
      } else if (line[at] == '"' && !open.empty()) {
        open.back().hasParameters |=
            line.substr(at).starts_with("\"parameters\"");
        open.back().hasCalls |= line.substr(at).starts_with("\"calls\"");
        for (++at; at < line.size() && line[at] != '"';)
          at += line[at] == '\\' ? 2 : 1;
      }
    }
  while (!open.empty())
    close(lines.back().end());
  return found;
}

std::vector<Found> findJson(ArrayRef<StringRef> lines) {
  std::vector<Found> found;
  for (const Object &object : findObjects(lines)) {
    ArrayRef<StringRef> rest(object.firstLine + 1, lines.end());
    size_t column = object.begin - object.firstLine->data();
    Prefix prefix(object.firstLine->take_front(column), rest);
    Found &trace = found.emplace_back(
        "JSON", StringRef(object.begin, object.end - object.begin));
    for (StringRef text = object.firstLine->substr(column);;) {
      text = text.take_front(object.end - text.data());
      trace.excerpt.append(text, text.data());
      std::optional<Line> next = prefix.peek(rest);
      if (!next || next->text.data() >= object.end)
        break;
      trace.excerpt.append("\n", text.end());
      text = next->text;
      rest.consume_front();
    }
  }
  return found;
}

} // namespace thunderc::importer::paste
