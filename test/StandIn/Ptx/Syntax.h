//===- Syntax.h - Tokens and declarations -----------------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_PTX_SYNTAX_H
#define THUNDERC_STANDIN_PTX_SYNTAX_H

#include "Ptx/Statement.h"

#include <span>

namespace standin {

struct Token {
  std::string_view text;
  unsigned line;
};

/// A word keeps its dots. The last token is empty.
std::vector<Token> tokenize(std::string_view ptx);

/// As in `.align 4 .b8 name[16]`, which follows a state space.
struct Declaration {
  std::string_view name;
  uint64_t elementBytes = 0, size = 0, alignment = 0;
  /// As in `name[]`.
  bool isUnsized = false;
};

class Cursor {
public:
  explicit Cursor(const Token *token) : token(token) {}

  std::string_view peek() const { return token->text; }
  unsigned line() const { return token->line; }
  std::string_view next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  void skipPast(std::string_view text);

  bool atNumber() const;
  /// A float gives its bits.
  uint64_t number();
  Declaration declaration();

  /// Parses items with commas between them, and then `close`.
  template <typename Parse>
  void list(std::string_view close, Parse parse) {
    if (accept(close))
      return;
    do
      parse();
    while (accept(","));
    expect(close);
  }

private:
  const Token *token;
};

struct Function {
  bool isEntry;
  std::vector<Declaration> results, parameters;
  /// At what follows the parameters.
  Cursor body;
};

/// What a module declares outside its functions.
struct Outline {
  std::map<std::string_view, Function> functions;
  std::map<std::string_view, Declaration> sharedVariables;
};

/// Decodes an entry. `cursor` is left where that stopped, even by a fault.
Kernel buildKernel(const Module &module, const Outline &outline,
                   std::string_view name, Cursor &cursor);

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_SYNTAX_H
