//===- Words.cpp - Mutations of single words ------------------------------===//

#include "Mutations.h"

#include "llvm/ADT/StringExtras.h"

using namespace thunderc;
using namespace thunderc::fuzz;
using llvm::StringRef;

std::string Dice::word(StringRef words) {
  return pick(llvm::to_vector(llvm::split(words, ' '))).str();
}

std::string Dice::size() {
  if (oneIn(oddsOfExtreme))
    return word("65536 1000003 2147483647 2147483648 4294967296 1099511627776 "
                "4611686018427387904 9223372036854775807");
  if (oneIn(4))
    return word("7 8 9 15 16 17 31 32 33 63 64 65 100 128 257 1000 4099");
  return word("0 1 1 2 2 2 3 3 4 4 5 6");
}

std::string Dice::integer() {
  if (oneIn(oddsOfExtreme))
    return word("-9223372036854775808 -9223372036854775807 9223372036854775807 "
                "4611686018427387904 -4294967296 4294967296");
  return oneIn(4) ? (oneIn(4) ? "-" : "") + size() : word("0 0 1 1 1 2 -1 -2");
}

std::string Dice::real() {
  return word(
      "0.0 -0.0 0.5 1.0 2.0 -1.5 1e-05 0.1 3.0 1e-320 1e19 -1e39 1e308");
}

static bool isWordByte(char c) { return llvm::isAlnum(c) || c == '_'; }

/// A word has its dots, as in `aten.add.Tensor` and `0.5`.
static std::vector<StringRef> wordsOf(StringRef text) {
  std::vector<StringRef> words;
  while (!(text = text.drop_until(isWordByte)).empty()) {
    words.push_back(
        text.take_while([](char c) { return isWordByte(c) || c == '.'; }));
    text = text.drop_front(words.back().size());
  }
  return words;
}

/// Words that can stand for each other, after the same prefix.
static constexpr StringRef families[] = {
    shortDtypes,
    longDtypes,
    "F32 F64 F16 BF16 I64 I32 I16 I8 U8 BOOL F8_E4M3",
    "f2 f4 f8 i1 i2 i4 i8 u1 u8 b1 c8 c16",
    "True False None",
    "true false null",
    "contiguous_format preserve_format channels_last channels_last_3d",
};

static std::string replacementFor(StringRef word,
                                  llvm::ArrayRef<StringRef> words, Dice &dice) {
  if (llvm::isDigit(word.front()))
    return dice.oneIn(12)       ? dice.word("s0 s1 2*s0 s0+1 1.5 inf nan None")
           : word.contains('.') ? dice.real()
           : dice.oneIn(2)      ? dice.size()
                                : dice.integer();
  StringRef leaf = word.substr(word.rfind('.') + 1);
  for (StringRef family : families)
    if (llvm::is_contained(llvm::split(family, ' '), leaf) && !dice.oneIn(8))
      return word.drop_back(leaf.size()).str() + dice.word(family);
  std::string operation = similarOperation(word, dice);
  return operation.empty() ? dice.pick(words).str() : operation;
}

/// Repeats or drops what lies between two of the separators.
static std::string changeItem(StringRef text, size_t place, StringRef opening,
                              StringRef closing, Dice &dice) {
  size_t begin = text.find_last_of(opening, place) + 1;
  StringRef item = text.slice(begin, text.find_first_of(closing, place));
  StringRef rest = text.substr(begin + item.size());
  StringRef comma = closing.take_front();
  if (dice.oneIn(2))
    return (text.take_front(begin) + item + comma + item + rest).str();
  rest.consume_front(comma);
  return (text.take_front(begin) + rest).str();
}

std::string fuzz::changeWord(StringRef text, Dice &dice) {
  std::vector<StringRef> words = wordsOf(text);
  if (words.empty())
    return text.str();
  // Sizes, dimensions and operations matter more than names do.
  StringRef chosen = dice.pick(words);
  for (int again = 0;
       again < 3 && !llvm::isDigit(chosen.front()) && !chosen.contains('.');
       ++again)
    chosen = dice.pick(words);
  size_t place = chosen.begin() - text.begin();
  if (dice.oneIn(16))
    return changeItem(text, place, "\n", "\n", dice);
  if (dice.oneIn(8))
    return changeItem(text, place, ",[(\n", ",])\n", dice);

  std::string replacement = replacementFor(chosen, words, dice), changed;
  bool isEverywhere = dice.oneIn(2);
  const char *done = text.begin();
  for (StringRef word : words)
    if (isEverywhere ? word == chosen : word.begin() == chosen.begin()) {
      changed.append(done, word.begin()).append(replacement);
      done = word.end();
    }
  return changed.append(done, text.end());
}
