//===- Lexer.cpp - Python's tokens ----------------------------------------===//

#include "Syntax/Lexer.h"

#include "Refusal.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

namespace thunderc::importer::syntax {

bool isNameCharacter(char c) {
  return llvm::isAlnum(c) || c == '_' || !llvm::isASCII(c);
}

void unescape(StringRef &rest, std::string &result) {
  char letter = rest.front();
  rest = rest.drop_front();
  size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  unsigned code;
  char utf8[UNI_MAX_UTF8_BYTES_PER_CODE_POINT], *end = utf8;
  if (!rest.take_front(digits).getAsInteger(16, code) &&
      llvm::ConvertCodePointToUTF8(code, end)) {
    result.append(utf8, end);
    rest = rest.substr(digits);
    return;
  }
  size_t control = StringRef("nrt").find(letter);
  result += control == StringRef::npos ? letter : "\n\r\t"[control];
}

std::string Token::unquoted() const {
  std::string result;
  StringRef rest = text.drop_front().drop_back();
  while (!rest.empty()) {
    if (rest.size() > 1 && rest.consume_front("\\")) {
      unescape(rest, result);
    } else if (rest.consume_front("\u00a0")) {
      // Python would have escaped a no-break space, so an editor made this one.
      result += ' ';
    } else {
      result += rest.front();
      rest = rest.drop_front();
    }
  }
  return result;
}

void Lexer::skipSpace() {
  for (;;) {
    rest = rest.ltrim();
    bool lineEnds = rest.empty() || rest.starts_with("#");
    bool continues = rest == "\\" || (lineEnds && openBrackets > 0);
    if (!continues || !following || following->empty())
      return;
    rest = following->take().text;
  }
}

size_t Lexer::measureNumber() const {
  size_t length = 0;
  while (length < rest.size() &&
         (isNameCharacter(rest[length]) || rest[length] == '.' ||
          (StringRef("+-").contains(rest[length]) &&
           llvm::toLower(rest[length - 1]) == 'e')))
    ++length;
  return length;
}

size_t Lexer::measureString() const {
  for (size_t i = 1; i < rest.size(); i += rest[i] == '\\' ? 2 : 1)
    if (rest[i] == rest.front())
      return i + 1;
  refuseAt(SMLoc::getFromPointer(rest.data()), "this string never ends");
}

Token Lexer::scan() {
  using enum Token::Kind;
  skipSpace();
  if (rest.empty() || rest.starts_with("#"))
    return {End, rest};
  auto cut = [&](Token::Kind kind, size_t length) {
    Token token{kind, rest.take_front(length)};
    rest = rest.drop_front(length);
    return token;
  };
  char first = rest.front();
  if (llvm::isDigit(first) ||
      (first == '.' && rest.size() > 1 && llvm::isDigit(rest[1])))
    return cut(Number, measureNumber());
  if (isNameCharacter(first))
    return cut(Name, rest.take_while(isNameCharacter).size());
  if (first == '"' || first == '\'')
    return cut(String, measureString());
  for (StringRef text :
       {"...", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "->"})
    if (rest.starts_with(text))
      return cut(Punctuation, text.size());
  if (StringRef("([{").contains(first))
    ++openBrackets;
  else if (StringRef(")]}").contains(first) && openBrackets > 0)
    --openBrackets;
  return cut(Punctuation, 1);
}

Token Lexer::take() { return std::exchange(current, scan()); }

bool Lexer::accept(StringRef text) {
  if (!at(text))
    return false;
  take();
  return true;
}

void Lexer::expect(StringRef text) {
  if (!accept(text))
    expected(("'" + text + "'").str());
}

Token Lexer::expect(Token::Kind kind, StringRef description) {
  if (!at(kind))
    expected(description);
  return take();
}

void Lexer::expected(StringRef description) const {
  if (at(Token::Kind::End))
    refuseAt(current.loc(), "expected {0}, but the line ends", description);
  std::string found;
  llvm::raw_string_ostream(found).write_escaped(current.text.take_front(40));
  refuseAt(current.loc(), "expected {0}, but found '{1}'", description, found);
}

} // namespace thunderc::importer::syntax
