//===- Excerpt.cpp - Text that is gathered from a file --------------------===//

#include "Syntax/Excerpt.h"

#include "Syntax/Decode.h"
#include "Syntax/Lexer.h"

#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer::syntax {

void Excerpt::append(StringRef bytes, const char *origin) {
  pieces.push_back({copy.size(), origin});
  copy += bytes;
}

void Excerpt::appendUnescaped(StringRef contents) {
  for (;;) {
    StringRef plain = contents.take_until([](char c) { return c == '\\'; });
    append(plain, plain.data());
    contents = contents.substr(plain.size() + 1);
    if (contents.empty())
      return;
    std::string character;
    unescape(contents, character);
    if (character != "\x1b" || !consumeColour(contents))
      append(character, plain.end());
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

Excerpt Excerpt::ofStrings(ArrayRef<StringRef> lines) {
  Excerpt excerpt;
  // A notebook and pprint give a text as several strings, one on each line.
  bool mayContinue = false;
  auto add = [&](StringRef contents, bool continues) {
    if (!continues)
      excerpt.append("\n", contents.data());
    excerpt.appendUnescaped(contents);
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

void Excerpt::relocate(SMLoc &loc) const {
  if (!loc.isValid())
    return;
  size_t offset = loc.getPointer() - copy.data();
  const Piece &piece = *std::prev(llvm::partition_point(
      pieces, [&](const Piece &each) { return each.offset <= offset; }));
  loc = SMLoc::getFromPointer(piece.origin + (offset - piece.offset));
}

void Excerpt::relocate(Node &node) const {
  relocate(node.loc);
  for (Node &item : node.items)
    relocate(item);
}

void Excerpt::relocate(Binding &binding) const {
  relocate(binding.loc);
  relocate(binding.type.loc);
}

void Excerpt::relocate(Statement &statement) const {
  for (Binding &target : statement.targets)
    relocate(target);
  relocate(statement.value);
  for (Statement &child : statement.decomposition)
    relocate(child);
}

void Excerpt::relocate(Graph &graph) const {
  relocate(graph.loc);
  for (Binding &parameter : graph.parameters)
    relocate(parameter);
  for (Statement &statement : graph.body)
    relocate(statement);
  relocate(graph.result);
  for (Graph &nested : graph.nested)
    relocate(nested);
}

void Excerpt::relocate(Candidate &candidate) const {
  relocate(candidate.loc);
  if (candidate.refusal)
    relocate(candidate.refusal->loc);
  Program &program = candidate.program;
  relocate(program.computation);
  if (program.prologue)
    relocate(*program.prologue);
  if (program.epilogue)
    relocate(*program.epilogue);
}

} // namespace thunderc::importer::syntax
