//===- FindPython.cpp - The printed traces in a text ----------------------===//

#include "Paste/Find.h"

#include "Syntax/Advice.h"
#include "Syntax/Lexer.h"
#include "Syntax/Python.h"

#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer::paste {
using syntax::definedName;
using syntax::isNameCharacter;

/// How far FX indents a nested class.
static constexpr int fxIndent = 4;

/// The line from `keyword NAME(` on, whatever was printed before that.
static StringRef findDefinition(StringRef line, StringRef keyword) {
  for (size_t at = 0; (at = line.find(keyword, at)) != line.npos; ++at) {
    StringRef text = line.substr(at), name = definedName(text);
    if ((at == 0 || !isNameCharacter(line[at - 1])) && !name.empty() &&
        line.substr(name.end() - line.data()).starts_with("("))
      return text;
  }
  return {};
}

/// Whether it has a type such as `: "cpu f32[`, `: bool[` or `: "Sym(`. A
/// model's own source has none.
static bool hasType(StringRef line) {
  for (size_t colon = 0; (colon = line.find(':', colon)) != line.npos;) {
    StringRef text = line.substr(++colon).ltrim(" \"'0123456789");
    // Thunder has the device first.
    if (StringRef rest = text.drop_while(llvm::isLower); rest.starts_with(" "))
      text = rest.drop_front();
    StringRef name = text.take_while(isNameCharacter),
              bits = name.drop_while(llvm::isLower).take_while(llvm::isDigit);
    if (text.starts_with("Sym(") || text.starts_with("bool[") ||
        (text.substr(name.size()).starts_with("[") &&
         llvm::is_contained({"8", "16", "32", "64", "128"}, bits)))
      return true;
  }
  return false;
}

/// Whether the line is part of what Syntax/Contract.h reads.
static bool isContract(StringRef line) {
  auto [key, value] = line.split(':');
  return llvm::is_contained(
             {"Graph signature", "Range constraints", "Dimension names"},
             key) ||
         (value.starts_with(" ") && value.size() > 2 &&
          llvm::all_of(value.substr(1, 2), llvm::isUpper));
}

/// Thunder ends a trace with no newline, so the next output may follow at once.
static bool startsOtherText(StringRef line, size_t at) {
  static constexpr llvm::StringLiteral starts[] = {
      "# Constructed by", "import ", "from ", "def ",   "class ",
      "@torch",           "]",       "`",     R"(""")", "'''"};
  return !(llvm::isAlpha(line[at]) && isNameCharacter(line[at - 1])) &&
         llvm::any_of(starts, [&](StringRef start) {
           return line.substr(at).starts_with(start);
         });
}

namespace {

/// Copies the lines of one definition, without their prefix.
class Copier {
public:
  Copier(Found &trace, const Prefix &prefix, ArrayRef<StringRef> below,
         llvm::DenseSet<const char *> &copied)
      : trace(trace), prefix(prefix), rest(below), copied(copied) {}

  void add(const Line &line) {
    trace.excerpt.append(std::string(std::max(line.indent, 0), ' '),
                         line.text.data());
    trace.excerpt.append(line.text, line.text.data());
    // The parser doubts a return that the file's very end may have cut.
    if (line.text.end()[strspn(line.text.end(), " ")] != '\0')
      trace.excerpt.append("\n", line.text.end());
    isTyped = isTyped || hasType(line.text);
    copied.insert(line.text.end());
  }

  /// Copies up to the `return`, and says whether there was one.
  bool function(const Line &header) {
    statement(header);
    std::optional<Line> line = prefix.peek(rest);
    // Where the indentation is lost, the body just goes on to its return.
    int outside =
        line && line->indent > header.indent ? header.indent : Prefix::missing;
    for (; line; line = prefix.peek(rest)) {
      bool isInside = line->indent > outside;
      if (line->isComment() ? !isInside && isHeader(line->text)
                            : !isInside || isHeader(line->text))
        return false;
      rest.consume_front();
      if (statement(*line)) {
        if (outside != Prefix::missing)
          checkNoSecondReturn(*line);
        return true;
      }
    }
    return false;
  }

  /// Copies what follows FX's `forward`: the classes that are indented by
  /// `memberIndent` or more, and the contract.
  bool trailer(int memberIndent) {
    while (std::optional<Line> line = prefix.peek(rest)) {
      bool isClass =
          line->text.starts_with("class ") && line->indent >= memberIndent;
      if (!isClass && !line->isComment() && !isContract(line->text))
        break;
      add(*line);
      rest.consume_front();
      if (isClass && (line = prefix.peek(rest))) {
        rest.consume_front();
        if (!function(*line))
          return false;
      }
    }
    return true;
  }

  bool isTyped = false;
  /// Whether it has escaped line ends, and so is the inside of a string.
  bool isEscaped = false;

private:
  static bool isHeader(StringRef text) {
    return text.starts_with("def ") ||
           (text.ends_with(":") && !findDefinition(text, "def ").empty());
  }

  /// Copies a line and those that continue it. Says whether it is a return.
  bool statement(Line line) {
    bool isReturn = line.text.take_while(isNameCharacter) == "return";
    for (int depth = 0;; rest.consume_front()) {
      line.text = scan(line.text, depth, isReturn);
      add(line);
      std::optional<Line> next;
      if (depth > 0 || (line.text.ends_with("\\") && !line.isComment()))
        next = prefix.peek(rest);
      if (!next || isHeader(next->text))
        return isReturn;
      line = *next;
    }
  }

  /// Counts the brackets that a line leaves open, and cuts what abuts a return.
  StringRef scan(StringRef line, int &depth, bool isReturn) {
    char quote = 0;
    for (size_t at = 0; at < line.size(); ++at) {
      char c = line[at];
      if (c == '\\') {
        StringRef escape = line.substr(++at);
        isEscaped |=
            !quote && (escape.starts_with("n") || escape.starts_with("\\n"));
      } else if (quote) {
        quote = c == quote ? '\0' : quote;
      } else if (isReturn && depth == 0 && at && startsOtherText(line, at)) {
        // In a printed list of traces, a comma comes before the next.
        return line.take_front(at).rtrim(", ");
      } else if (c == '#') {
        break;
      } else if (c == '"' || c == '\'') {
        quote = c;
      } else {
        depth += (c == '(' || c == '[' || c == '{') -
                 (depth > 0 && (c == ')' || c == ']' || c == '}'));
      }
    }
    return line;
  }

  /// Two processes that print at once may mix their lines.
  void checkNoSecondReturn(const Line &first) {
    ArrayRef<StringRef> ahead = rest;
    for (std::optional<Line> line;
         (line = prefix.peek(ahead)) && line->indent >= first.indent &&
         !line->text.contains("def ");
         ahead.consume_front())
      if (line->indent == first.indent && line->text == first.text)
        trace.damage = {"this trace has already returned; are two traces mixed "
                        "up? If so, write it straight to a file",
                        SMLoc::getFromPointer(line->text.data())};
  }

  Found &trace;
  const Prefix &prefix;
  ArrayRef<StringRef> rest;
  llvm::DenseSet<const char *> &copied;
};

} // namespace

/// Takes the last line that has something behind the prefix.
static Line takeLast(ArrayRef<StringRef> &lines, const Prefix &prefix) {
  for (lines = lines.take_back(maxLinesBetween); !lines.empty();)
    if (std::optional<Line> line = prefix.strip(lines.consume_back()))
      return *line;
  return {};
}

std::vector<Found> findPython(ArrayRef<StringRef> lines) {
  std::vector<Found> found;
  // The ends of the lines that belong to an earlier definition.
  llvm::DenseSet<const char *> copied;
  // If the last class broke off, those that are indented further are its own.
  int brokenIndent = INT_MAX;
  for (auto [index, line] : llvm::enumerate(lines)) {
    StringRef text = findDefinition(line, "def "), name = definedName(text);
    if (text.empty() || copied.contains(line.end()))
      continue;
    ArrayRef<StringRef> above = lines.take_front(index),
                        below = lines.drop_front(index + 1);
    Prefix prefix(line.drop_back(text.size()), below);
    Line header{prefix.strip(line)->indent, text};
    Line owner = takeLast(above, prefix);
    owner.text = findDefinition(owner.text, "class ");
    bool isClass = name == "forward" && !owner.text.empty();
    if (isClass && header.indent > brokenIndent)
      continue;

    Found trace{(isClass ? definedName(owner.text) : name).str(),
                text.take_front(name.end() - text.data())};
    Copier copier(trace, prefix, below, copied);
    if (isClass)
      copier.add(owner);
    bool isWhole = copier.function(header);
    if (isWhole && name == "forward")
      isWhole = copier.trailer(
          isClass ? std::max(owner.indent + 1,
                             header.indent - syntax::indentTolerance)
                  : INT_MAX);
    // What is inside a string is found later, once that is unquoted.
    if (copier.isEscaped || (!isWhole && text.contains("\\n")) ||
        !(copier.isTyped || text.starts_with("def forward(self)") ||
          llvm::is_contained(
              {"computation", "backward_fn", "prologue", "epilogue"}, name)))
      continue;
    if (Line last = takeLast(above, prefix);
        isClass && last.text.starts_with("return ") &&
        last.indent == header.indent && header.indent > owner.indent &&
        owner.indent >= fxIndent)
      trace.damage = {("this graph is nested in one whose start was cut off; " +
                       syntax::fxAdvice)
                          .str(),
                      SMLoc::getFromPointer(text.data())};
    brokenIndent = isClass && !isWhole ? header.indent : INT_MAX;
    found.push_back(std::move(trace));
  }
  return found;
}

} // namespace thunderc::importer::paste
