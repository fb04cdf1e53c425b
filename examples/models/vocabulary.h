// The tokenizer of GPT-2 and its like, from the file that write_vocabulary in
// compiling.py makes.

#ifndef VOCABULARY_H
#define VOCABULARY_H

#include <cstdint>
#include <cstdlib>
#include <istream>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

using Tokens = std::vector<int64_t>;

struct Vocabulary {
  explicit Vocabulary(std::istream &file) {
    for (std::string line; std::getline(file, line);) {
      std::string bytes;
      for (size_t k = 0; k + 1 < line.size(); k += 2)
        bytes += static_cast<char>(
            std::strtol(line.substr(k, 2).c_str(), nullptr, 16));
      numbers[bytes] = static_cast<int64_t>(texts.size());
      texts.push_back(bytes);
    }
  }

  /// Byte-pair encoding: the lower a token's number, the sooner it is merged.
  void encodeWord(const std::string &word, Tokens &tokens) const {
    std::vector<std::string> pieces;
    for (char byte : word)
      pieces.emplace_back(1, byte);
    while (true) {
      auto best = numbers.end();
      size_t place = 0;
      for (size_t k = 1; k < pieces.size(); ++k) {
        auto pair = numbers.find(pieces[k - 1] + pieces[k]);
        if (pair != numbers.end() &&
            (best == numbers.end() || pair->second < best->second)) {
          best = pair;
          place = k;
        }
      }
      if (place == 0)
        break;
      pieces[place - 1] = best->first;
      pieces.erase(pieces.begin() + static_cast<ptrdiff_t>(place));
    }
    // Some vocabularies lack a few bytes, which their tokenizers drop.
    for (const std::string &piece : pieces)
      if (auto found = numbers.find(piece); found != numbers.end())
        tokens.push_back(found->second);
  }

  /// GPT-2's words, except that all that is not ASCII counts as a letter.
  Tokens encode(const std::string &text) const {
    const std::regex word(R"('s|'t|'re|'ve|'m|'ll|'d| ?[^\x00-@\[-`{-\x7f]+)"
                          R"(| ?[0-9]+| ?[[:punct:]]+|\s+(?!\S)|\s+|.)");
    Tokens tokens;
    for (std::sregex_iterator match(text.begin(), text.end(), word), end;
         match != end; ++match)
      encodeWord(match->str(), tokens);
    return tokens;
  }

  std::vector<std::string> texts;
  std::unordered_map<std::string, int64_t> numbers;
};

#endif // VOCABULARY_H
