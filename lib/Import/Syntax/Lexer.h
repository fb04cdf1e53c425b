//===- Lexer.h - Python's tokens --------------------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_LEXER_H
#define THUNDERC_IMPORT_SYNTAX_LEXER_H

#include "Syntax/Lines.h"
#include "Syntax/Syntax.h"

namespace thunderc::importer::syntax {

bool isNameCharacter(char c);
/// Consumes what follows a backslash, and appends what it stands for.
void unescape(StringRef &rest, std::string &result);

struct Token {
  enum class Kind : uint8_t { Name, Number, String, Punctuation, End };

  Kind kind = Kind::End;
  /// As written. The End of a line holds its comment, if it has one.
  StringRef text;

  SMLoc loc() const { return SMLoc::getFromPointer(text.data()); }
  /// A String's contents, with escapes resolved.
  std::string unquoted() const;
};

/// Reads one logical line. An open bracket or a backslash continues it.
class Lexer {
public:
  /// Lines that continue `text` are taken from the front of `following`.
  explicit Lexer(StringRef text, Lines *following = nullptr)
      : rest(text), following(following) {
    take();
  }

  const Token &peek() const { return current; }
  bool at(Token::Kind kind) const { return current.kind == kind; }
  bool at(StringRef text) const { return current.text == text; }
  Token take();
  /// Takes the next token if it is `text`.
  bool accept(StringRef text);
  void expect(StringRef text);
  Token expect(Token::Kind kind, StringRef description);
  [[noreturn]] void expected(StringRef description) const;

private:
  void skipSpace();
  Token scan();
  size_t measureNumber() const;
  size_t measureString() const;

  StringRef rest;
  Lines *following;
  unsigned openBrackets = 0;
  Token current;
};

Node parseExpression(Lexer &lexer);
/// Like parseExpression, but `a, b` is a tuple.
Node parseExpressionList(Lexer &lexer);
/// An expression on sizes, which may also have `and`, `or` and `if`. Both of
/// their operands are always computed. `x[0].size()` reads as `x[0].size`.
Node parseCondition(StringRef text);

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_LEXER_H
