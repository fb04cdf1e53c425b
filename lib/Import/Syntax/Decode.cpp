//===- Decode.cpp - A file's text, as it is shown -------------------------===//

#include "Syntax/Decode.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

namespace thunderc::importer::syntax {
using llvm::StringLiteral;
using llvm::StringRef;

/// The escape character, and how `cat -v`, syslog and browsers show it.
static constexpr StringLiteral escapes[] = {"\x1b", "^[", "#033", "\u241b"};

/// What word processors, chats and web pages make of code.
static constexpr std::pair<StringLiteral, StringLiteral> lookAlikes[] = {
    {"\u00a0", " "},  {"\u2002", " "},   {"\u2003", " "},  {"\u2007", " "},
    {"\u2009", " "},  {"\u202f", " "},   {"\u200b", ""},   {"\ufeff", ""},
    {"\u2018", "'"},  {"\u2019", "'"},   {"\u201c", "\""}, {"\u201d", "\""},
    {"\u201e", "\""}, {"\u2026", "..."}, {"\u2212", "-"},  {"\u2013", "-"},
    {"&quot;", "\""}, {"&#39;", "'"},    {"&#x27;", "'"},  {"&lt;", "<"},
    {"&gt;", ">"},    {"&nbsp;", " "}};

bool consumeColour(StringRef &text) {
  StringRef rest = text;
  if (!rest.consume_front("["))
    return false;
  rest = rest.ltrim("0123456789;");
  // `K` erases the rest of the line.
  if (!rest.consume_front("m") && !rest.consume_front("K"))
    return false;
  text = rest;
  return true;
}

static bool consumeEscapedColour(StringRef &text) {
  for (StringRef escape : escapes)
    if (StringRef rest = text;
        rest.consume_front(escape) && consumeColour(rest)) {
      text = rest;
      return true;
    }
  return false;
}

static bool replaceLookAlike(StringRef &rest, std::string &text) {
  for (auto [fancy, plain] : lookAlikes)
    if (rest.consume_front(fancy)) {
      text += plain;
      return true;
    }
  return false;
}

std::string decode(StringRef bytes) {
  llvm::ArrayRef<char> raw(bytes.data(), bytes.size());
  std::string utf8, text;
  if (llvm::hasUTF16ByteOrderMark(raw) && raw.size() % 2 == 0 &&
      llvm::convertUTF16ToUTF8String(raw, utf8))
    bytes = utf8;
  // Among line feeds, a carriage return starts no new line in an editor.
  char carriageReturn = bytes.contains('\n') ? '\r' : '\n';

  text.reserve(bytes.size());
  char quote = 0;
  for (bool isEscaped = false; !bytes.empty();) {
    char c = bytes.front();
    if ((!llvm::isPrint(c) || c == '^' || c == '#' || c == '&') &&
        (consumeEscapedColour(bytes) ||
         (!quote && replaceLookAlike(bytes, text))))
      continue;
    if (c == '\n' || c == '\r' || (c == quote && !isEscaped))
      quote = 0;
    else if (!quote && (c == '"' || c == '\''))
      quote = c;
    isEscaped = c == '\\' && !isEscaped;
    text += c == '\r' ? carriageReturn : c;
    bytes = bytes.drop_front();
  }
  return text;
}

} // namespace thunderc::importer::syntax
