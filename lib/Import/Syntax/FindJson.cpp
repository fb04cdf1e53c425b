//===- FindJson.cpp - The JSON traces in a file ---------------------------===//

#include "Syntax/Excerpt.h"
#include "Syntax/Json.h"
#include "Syntax/Lines.h"

namespace thunderc::importer::syntax {
namespace {

/// An object of JSON's, as its braces alone show it.
struct Braces {
  const StringRef *firstLine;
  const char *begin, *end;
  bool hasParameters = false, hasCalls = false;
};

} // namespace

/// The outermost objects that have a trace's keys, and one that starts the
/// text. One that is never closed ends with the text.
static std::vector<Braces> findObjects(ArrayRef<StringRef> lines) {
  std::vector<Braces> open, found;
  auto close = [&](const char *end) {
    Braces object = open.back();
    open.pop_back();
    object.end = end;
    bool isTrace = object.hasParameters && object.hasCalls;
    while (isTrace && !found.empty() && found.back().begin > object.begin)
      found.pop_back();
    if (isTrace ||
        (found.empty() && (object.hasParameters || object.hasCalls ||
                           object.begin == lines.front().ltrim().data())))
      found.push_back(object);
  };
  for (const StringRef &line : lines)
    for (size_t at = 0; (at = line.find_first_of("{}\"", at)) != line.npos;
         ++at) {
      if (line[at] == '{') {
        open.push_back({&line, line.data() + at, nullptr});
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

/// The object's text, without its margin.
static Excerpt gather(const Braces &object, ArrayRef<StringRef> lines) {
  StringRef first = lines.consume_front();
  Margin margin(first.take_front(object.begin - first.data()), lines);
  Excerpt excerpt;
  StringRef text = first.substr(object.begin - first.data());
  for (Lines rest(lines, margin);; text = rest.take().text) {
    text = text.take_front(object.end - text.data());
    excerpt.append(text, text.data());
    if (rest.empty() || rest.front().text.data() >= object.end)
      return excerpt;
    excerpt.append("\n", text.end());
  }
}

std::vector<Candidate> findJson(ArrayRef<StringRef> lines) {
  std::vector<Candidate> found;
  for (const Braces &object : findObjects(lines)) {
    Excerpt excerpt = gather(object, {object.firstLine, lines.end()});
    Candidate candidate{.likelihood = object.hasParameters && object.hasCalls
                                          ? Candidate::Likely
                                          : Candidate::Doubtful,
                        .name = "JSON",
                        .loc = SMLoc::getFromPointer(excerpt.text().data()),
                        .endOfJson = object.end};
    try {
      candidate.program = parseJson(excerpt.text());
    } catch (const Refusal &refusal) {
      // This is the `repr` of a trace, which is read elsewhere if need be.
      if (excerpt.text().starts_with("{\\n"))
        continue;
      candidate.refusal = refusal;
    }
    excerpt.relocate(candidate);
    found.push_back(std::move(candidate));
  }
  return found;
}

} // namespace thunderc::importer::syntax
