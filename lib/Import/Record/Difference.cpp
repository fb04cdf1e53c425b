//===- Difference.cpp - Where two records part ----------------------------===//

#include "Record/Record.h"

#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer {
using Token = Record::Token;

static std::vector<Token> tokensOf(StringRef line) {
  SmallVector<StringRef> texts;
  line.split(texts, '\t', -1, /*KeepEmpty=*/false);
  std::vector<Token> tokens;
  for (StringRef text : texts)
    tokens.push_back({Token::Kind(text.front()), text.drop_front().str(), {}});
  return tokens;
}

/// Up to the difference both define the same values, so `names` serves both.
static std::string spell(ArrayRef<Token> tokens, ArrayRef<StringRef> names) {
  constexpr size_t longest = 400;
  std::string text;
  for (const Token &token : tokens) {
    size_t distance = 0;
    bool isNamed = token.kind == Token::Operand &&
                   llvm::to_integer(token.text, distance) && distance >= 1 &&
                   distance <= names.size();
    text += isNamed ? names[names.size() - distance] : token.text;
  }
  return text.empty()            ? "nothing"
         : text.size() > longest ? text.substr(0, longest) + "..."
                                 : text;
}

static StringRef whatDiffers(const Token &a, const Token &b) {
  static constexpr std::pair<Token::Kind, llvm::StringLiteral> ranking[] = {
      {Token::Operation, "operation"},
      {Token::Argument, "argument"},
      {Token::Relation, "condition on sizes"},
      {Token::Operand, "operand"},
      {Token::Type, "type"},
      {Token::Constant, "constant"}};
  for (auto [kind, name] : ranking)
    if (a.kind == kind || b.kind == kind)
      return name;
  return "list of operands";
}

mlir::LogicalResult Record::compare(StringRef other, StringRef library) const {
  if (other == text())
    return mlir::success();
  size_t otherLines = other.count('\n');
  SmallVector<StringRef> names;
  for (const Line &line : lines) {
    StringRef first;
    std::tie(first, other) = other.split('\n');
    std::vector<Token> theirs = tokensOf(first);
    auto [here, there] = std::ranges::mismatch(
        line.tokens, theirs, [](const Token &a, const Token &b) {
          return a.kind == b.kind && a.text == b.text;
        });
    if (here == line.tokens.end() && there == theirs.end() &&
        &line != &lines.back()) {
      llvm::append_range(names, line.names);
      continue;
    }
    const Token &ours = here == line.tokens.end() ? line.tokens.back() : *here;
    mlir::Location place = locate(ours.loc),
                   nowhere = mlir::UnknownLoc::get(place.getContext());
    mlir::InFlightDiagnostic error = mlir::emitError(place);
    error << library << " was built from another program: this "
          << whatDiffers(ours, there == theirs.end() ? ours : *there)
          << " differs";
    error.attachNote(nowhere)
        << "the trace has:   " << spell(line.tokens, names);
    error.attachNote(nowhere) << "the library has: " << spell(theirs, names);
    if (otherLines != lines.size())
      error.attachNote(nowhere)
          << "not counting dead lines, the trace is "
          << (lines.size() > otherLines ? "longer" : "shorter") << " by "
          << std::max(lines.size(), otherLines) -
                 std::min(lines.size(), otherLines);
    break;
  }
  return mlir::failure();
}

} // namespace thunderc::importer
