//===- Decode.cpp - A file's text, as it is shown -------------------------===//

#include "Paste/Find.h"
#include "Paste/Paste.h"

#include "llvm/Support/ConvertUTF.h"

namespace thunderc::importer::paste {

/// What word processors, chats and web pages make of code.
static constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral>
    lookAlikes[] = {{"\u00a0", " "},  {"\ufeff", ""},   {"\u2018", "'"},
                    {"\u2019", "'"},  {"\u201c", "\""}, {"\u201d", "\""},
                    {"&quot;", "\""}, {"&#39;", "'"},   {"&#x27;", "'"},
                    {"&lt;", "<"},    {"&gt;", ">"},    {"&nbsp;", " "}};

bool consumeColour(StringRef &text, StringRef introducer) {
  StringRef rest = text;
  if (!rest.consume_front(introducer))
    return false;
  rest = rest.ltrim("0123456789;");
  // `K` erases the rest of the line.
  if (!rest.consume_front("m") && !rest.consume_front("K"))
    return false;
  text = rest;
  return true;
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
  std::string utf8, text;
  if (ArrayRef raw(bytes.data(), bytes.size());
      llvm::hasUTF16ByteOrderMark(raw) &&
      llvm::convertUTF16ToUTF8String(raw, utf8))
    bytes = utf8;

  char quote = 0;
  for (bool isEscaped = false; !bytes.empty();) {
    char c = bytes.front();
    if (consumeColour(bytes, "\x1b[") ||
        (!quote && (c == '&' || c & 0x80) && replaceLookAlike(bytes, text)))
      continue;
    if (c == '\n' || c == '\r' || (c == quote && !isEscaped))
      quote = 0;
    else if (!quote && (c == '"' || c == '\''))
      quote = c;
    isEscaped = c == '\\' && !isEscaped;
    text += c;
    bytes = bytes.drop_front();
  }
  // Diagnostics count line feeds.
  if (!StringRef(text).contains('\n'))
    llvm::replace(text, '\r', '\n');
  return text;
}

} // namespace thunderc::importer::paste
