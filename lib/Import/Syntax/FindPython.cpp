//===- FindPython.cpp - The printed traces in a file ----------------------===//

#include "Syntax/Advice.h"
#include "Syntax/Contract.h"
#include "Syntax/Find.h"
#include "Syntax/Lexer.h"
#include "Syntax/Python.h"

#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer::syntax {

/// How far FX indents a nested class.
static constexpr int fxIndent = 4;

/// The line from `keyword NAME(` on, whatever was printed before that.
static StringRef findDefinition(StringRef line, StringRef keyword) {
  for (size_t at = 0; (at = line.find(keyword, at)) != line.npos; ++at) {
    if (at > 0 && (llvm::isAlnum(line[at - 1]) || line[at - 1] == '_'))
      continue;
    StringRef text = line.substr(at), name = definedName(text);
    if (!name.empty() && line.substr(name.end() - line.data()).starts_with("("))
      return text;
  }
  return {};
}

/// Takes the last line that the margin lets through.
static std::optional<Line> takeLast(ArrayRef<StringRef> &lines,
                                    const Margin &margin) {
  for (lines = lines.take_back(mostLinesBetween); !lines.empty();)
    if (std::optional<Line> line = margin.strip(lines.consume_back()))
      return line;
  return std::nullopt;
}

/// Takes the last line, and gives the class that it starts.
static std::optional<Line> takeOwner(ArrayRef<StringRef> &lines,
                                     const Margin &margin) {
  std::optional<Line> line = takeLast(lines, margin);
  if (line)
    line->text = findDefinition(line->text, "class ");
  return line && !line->text.empty() ? line : std::nullopt;
}

/// Whether it starts as `f32[`, `bool[` or `float8_e4m3fn[` does.
static bool startsTensorType(StringRef text) {
  StringRef kind = text.take_while(llvm::isLower);
  text = text.drop_front(kind.size());
  if (kind == "bool")
    return text.starts_with("[");
  StringRef bits = text.take_while(llvm::isDigit);
  text = text.drop_front(bits.size());
  if (text.starts_with("e") || text.starts_with("_e"))
    text = text.drop_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
  return text.starts_with("[") &&
         llvm::is_contained({"8", "16", "32", "64", "128"}, bits) &&
         llvm::is_contained({"b", "i", "u", "ui", "f", "bf", "c", "int", "uint",
                             "float", "bfloat", "complex"},
                            kind);
}

/// Whether it has a type as Thunder or FX prints one. LLVM's regular
/// expressions would take seconds for a line of megabytes.
static bool hasType(StringRef line) {
  for (size_t colon = 0; (colon = line.find(':', colon)) != line.npos;) {
    StringRef text = line.substr(++colon).ltrim(' ');
    text.consume_front("\\");
    bool isQuoted = text.consume_front("\"") || text.consume_front("'");
    if (text.starts_with("Sym(") || startsTensorType(text))
      return true;
    // Thunder has the device first, and also annotates what is no tensor.
    StringRef rest = text.drop_while(llvm::isLower);
    if (rest.consume_front(":"))
      rest = rest.drop_while(llvm::isDigit);
    if (rest.consume_front(" ") && startsTensorType(rest))
      return true;
    StringRef before = line.take_front(colon - 1);
    while (!before.empty() && isNameCharacter(before.back()))
      before = before.drop_back();
    for (StringRef other : {"int", "float", "bool", "Any", "Coll"})
      if (isQuoted && before.ends_with("# ") && text.starts_with(other))
        return true;
  }
  return false;
}

namespace {

class Finder {
public:
  explicit Finder(ArrayRef<StringRef> lines) : lines(lines) {
    for (auto [index, line] : llvm::enumerate(lines))
      if (StringRef text = findDefinition(line, "def ");
          !text.empty() && !nested.contains(text.data()))
        read(index, text);
  }

  std::vector<Candidate> found;

private:
  void read(size_t index, StringRef text) {
    StringRef before = lines[index].drop_back(text.size());
    ArrayRef<StringRef> above = lines.take_front(index),
                        below = lines.drop_front(index + 1);
    Margin margin(before, below);
    Line header{margin.strip(lines[index])->indent, text};
    StringRef name = definedName(text);
    std::optional<Line> owner = takeOwner(above, margin);
    if (owner && header.indent > indentOfUnread)
      return;
    if (name != "forward")
      owner.reset();
    bool isFx = owner || text.starts_with("def forward(self");

    Candidate candidate{.likelihood = Candidate::Likely,
                        .name = (owner ? definedName(owner->text) : name).str(),
                        .loc = SMLoc::getFromPointer(text.data())};
    Graph &graph = candidate.program.computation;
    Lines rest(below, margin);
    try {
      graph = isFx ? parseFx(owner, header, rest) : parseThunder(header, rest);
      if (isFx)
        readContract(graph, rest);
      if (std::optional<Line> last =
              owner ? takeLast(above, margin) : std::nullopt;
          last && last->text.starts_with("return ") &&
          last->indent == header.indent && header.indent > owner->indent &&
          owner->indent >= fxIndent)
        refuseAt(candidate.loc,
                 "this graph is nested in one whose start was cut off; {0}",
                 fxAdvice);
    } catch (const Refusal &refusal) {
      // This is the `repr` of a trace, which is read elsewhere if need be.
      if (text.contains("\\n"))
        return;
      candidate.refusal = refusal;
    }

    bool isTyped =
        llvm::is_contained(
            {"computation", "backward_fn", "prologue", "epilogue"}, name) ||
        text.starts_with("def forward(self)") || hasType(text);
    const char *last = rest.previous().text.data();
    for (Lines own(below, margin);
         last && !own.empty() && own.front().text.data() <= last;) {
      StringRef line = own.take().text;
      // The line that it failed on may start the next program.
      if (line.data() == last && line.contains("def "))
        break;
      if (line.starts_with("def "))
        nested.insert(line.data());
      isTyped = isTyped || hasType(line);
    }
    if (!isTyped) {
      if (!isFx)
        return;
      candidate.likelihood = Candidate::Doubtful;
      if (candidate.refusal ||
          (!graph.parameters.empty() && !graph.body.empty()))
        candidate.refusal = {
            ("'forward' gives no types for its parameters; " + fxAdvice).str(),
            candidate.loc};
    } else if (before.ltrim().starts_with("# ")) {
      candidate.likelihood = Candidate::CommentedOut;
    }
    indentOfUnread =
        owner && candidate.refusal && candidate.likelihood == Candidate::Likely
            ? header.indent
            : INT_MAX;
    found.push_back(std::move(candidate));
  }

  ArrayRef<StringRef> lines;
  /// The `def`s that are part of an earlier program.
  llvm::DenseSet<const char *> nested;
  /// If the last class could not be read, those further in are its own.
  int indentOfUnread = INT_MAX;
};

} // namespace

std::vector<Candidate> findPython(ArrayRef<StringRef> lines) {
  return std::move(Finder(lines).found);
}

} // namespace thunderc::importer::syntax
