// Answers each line of its input with SmolLM2. The conversation so far is the
// library's state. chat.py makes the library, its header and the vocabulary.
//
//   chat vocabulary.txt [TEMPERATURE [TOP_P]]
//
// The library samples. With no temperature, it takes the likeliest token.

#include "chat.h"
#include "vocabulary.h"

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <numeric>
#include <optional>

static constexpr int64_t startOfTurn = 1, endOfTurn = 2;
static constexpr int maxAnswer = 200;

namespace {
class Conversation {
public:
  Conversation(const Vocabulary &vocabulary, float temperature, float topP)
      : vocabulary(vocabulary), temperature(temperature), topP(topP) {
    context.size = sizeof(context);
    begin("system\nYou are a helpful AI assistant named SmolLM, trained by "
          "Hugging Face");
  }

  /// Prints the answer as it comes.
  bool ask(const std::string &question) {
    begin("user\n" + question);
    begin("assistant\n");
    for (int count = 0; count < maxAnswer; ++count) {
      std::optional<int64_t> token = next();
      if (!token)
        return false;
      if (*token == endOfTurn)
        break;
      std::cout << vocabulary.texts[*token] << std::flush;
      unread.push_back(*token);
    }
    std::cout << '\n';
    return true;
  }

private:
  /// Ends the last turn, and begins another.
  void begin(const std::string &text) {
    if (past > 0 || !unread.empty())
      unread.insert(unread.end(), {endOfTurn, vocabulary.numbers.at("\n")});
    unread.push_back(startOfTurn);
    Tokens tokens = vocabulary.encode(text);
    unread.insert(unread.end(), tokens.begin(), tokens.end());
  }

  std::optional<int64_t> next() {
    Tokens positions(unread.size());
    std::iota(positions.begin(), positions.end(), past);
    auto count = static_cast<int64_t>(unread.size());
    int64_t token = 0;
    if (chat_call(count, unread.data(), positions.data(), &temperature, &topP,
                  &token, nullptr, &context) != THUNDERC_OK) {
      std::cerr << "\nerror: " << context.message << '\n';
      return std::nullopt;
    }
    past += count;
    unread.clear();
    return token;
  }

  const Vocabulary &vocabulary;
  float temperature, topP;
  Tokens unread;
  int64_t past = 0;
  thunderc_context context = {};
};
} // namespace

int main(int argc, char **argv) {
  std::ifstream file(argc >= 2 && argc <= 4 ? argv[1] : "");
  if (!file) {
    std::cerr << "usage: chat VOCABULARY [TEMPERATURE [TOP_P]]\n";
    return 2;
  }
  const Vocabulary vocabulary(file);
  Conversation conversation(vocabulary,
                            argc > 2 ? std::strtof(argv[2], nullptr) : 0,
                            argc > 3 ? std::strtof(argv[3], nullptr) : 1);
  for (std::string line; std::getline(std::cin, line);)
    if (!conversation.ask(line))
      return 1;
  return 0;
}
