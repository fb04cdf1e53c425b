//===- Expressions.cpp - Parsing Python's expressions ---------------------===//

#include "Refusal.h"
#include "Syntax/Lexer.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

namespace thunderc::importer::syntax {
namespace {

struct Operator {
  llvm::StringLiteral spelling, function;
  unsigned precedence;
};

constexpr unsigned prefixPrecedence = 8;
constexpr Operator infixOperators[] = {
    {"<", "lt", 1},        {"<=", "le", 1},     {">", "gt", 1},
    {">=", "ge", 1},       {"==", "eq", 1},     {"!=", "ne", 1},
    {"|", "or_", 2},       {"^", "xor", 3},     {"&", "and_", 4},
    {"<<", "lshift", 5},   {">>", "rshift", 5}, {"+", "add", 6},
    {"-", "sub", 6},       {"*", "mul", 7},     {"/", "truediv", 7},
    {"//", "floordiv", 7}, {"%", "mod", 7},     {"**", "pow", 9}};
constexpr Operator prefixOperators[] = {{"-", "neg", prefixPrecedence},
                                        {"+", "pos", prefixPrecedence},
                                        {"~", "invert", prefixPrecedence},
                                        {"not", "not_", 0}};

template <typename... Nodes>
Node call(SMLoc loc, const llvm::Twine &callee, Nodes... arguments) {
  Node node{.kind = Node::Kind::Call, .loc = loc, .name = callee.str()};
  (node.items.push_back(std::move(arguments)), ...);
  return node;
}

/// The sign is part of the literal, or the lowest int64 could not be written.
Node number(Token token, bool negative) {
  std::string text = ((negative ? "-" : "") + token.text).str();
  StringRef digits = text;
  bool imaginary = digits.consume_back("j");
  Node node{.loc = token.loc()};
  int64_t integer;
  double real;
  if (!imaginary && token.text.find_first_not_of("0123456789") == text.npos) {
    if (digits.getAsInteger(10, integer))
      refuseAt(node.loc, "the integer {0} does not fit in 64 bits", text);
    node.literal = integer;
  } else if (llvm::to_float(digits, real)) {
    node.literal = real;
  } else {
    refuseAt(node.loc, "'{0}' is not a number", text);
  }
  if (!imaginary)
    return node;
  return call(node.loc, "complex", Node{.loc = node.loc, .literal = 0.0}, node);
}

class ExpressionParser {
public:
  explicit ExpressionParser(Lexer &lexer, bool isCondition = false)
      : lexer(lexer), isCondition(isCondition) {}

  Node whole() {
    if (!isCondition)
      return expression();
    llvm::SaveAndRestore restore(depth);
    Node chosen = joined("or");
    if (!lexer.accept("if"))
      return chosen;
    descend();
    Node test = joined("or");
    lexer.expect("else");
    return call(test.loc, "torch.sym_ite", test, std::move(chosen), whole());
  }

  /// Parses operators that bind tighter than `precedence`.
  Node expression(unsigned precedence = 0) {
    llvm::SaveAndRestore restore(depth);
    descend();
    Node left = operand();
    while (const Operator *op = find(infixOperators)) {
      if (op->precedence <= precedence)
        break;
      descend();
      SMLoc loc = lexer.take().loc();
      // Only ** groups to the right.
      Node right = expression(std::min(op->precedence, prefixPrecedence));
      left = call(loc, "operator." + op->function, std::move(left),
                  std::move(right));
    }
    return left;
  }

private:
  /// `word` is `or`, or `and`, which binds tighter.
  Node joined(StringRef word) {
    auto next = [&] { return word == "or" ? joined("and") : expression(); };
    Node left = next();
    while (lexer.accept(word)) {
      descend();
      SMLoc loc = left.loc;
      left = call(loc, "operator." + word + "_", std::move(left), next());
    }
    return left;
  }

  /// Counts the depth of the tree, which later steps recurse over.
  void descend() {
    if (++depth > maxNesting)
      refuseAt(lexer.peek().loc(),
               "this expression is nested more than {0} deep", maxNesting);
  }

  const Operator *find(ArrayRef<Operator> operators) const {
    const Operator *op = llvm::find_if(
        operators, [&](const Operator &op) { return lexer.at(op.spelling); });
    return op == operators.end() ? nullptr : op;
  }

  Node operand() {
    const Operator *op = find(prefixOperators);
    if (!op)
      return trailers(atom());
    SMLoc loc = lexer.take().loc();
    if (op->spelling == "-" && lexer.at(Token::Kind::Number)) {
      Token digits = lexer.take();
      if (!lexer.accept("**"))
        return number(digits, /*negative=*/true);
      return call(loc, "operator.neg",
                  call(loc, "operator.pow", number(digits, /*negative=*/false),
                       expression(prefixPrecedence)));
    }
    return call(loc, "operator." + op->function, expression(op->precedence));
  }

  Node atom() {
    Token token = lexer.peek();
    Node node{.loc = token.loc()};
    if (lexer.at(Token::Kind::Number))
      return number(lexer.take(), /*negative=*/false);
    if (lexer.at(Token::Kind::String)) {
      node.literal = lexer.take().unquoted();
    } else if (lexer.at("True") || lexer.at("False")) {
      node.literal = lexer.take().text == "True";
    } else if (lexer.accept("None")) {
      node.literal = std::monostate();
    } else if (lexer.at(Token::Kind::Name) || lexer.at("...")) {
      node.kind = Node::Kind::Name;
      node.name = lexer.take().text;
    } else if (lexer.accept("(")) {
      node.kind = Node::Kind::Tuple;
      if (!items(node, ")") && node.items.size() == 1)
        return std::move(node.items.front());
    } else if (lexer.accept("[")) {
      node.kind = Node::Kind::List;
      items(node, "]");
    } else if (lexer.accept("{")) {
      node.kind = Node::Kind::Dict;
      items(node, "}");
    } else {
      lexer.expected("an expression");
    }
    return node;
  }

  Node trailers(Node node) {
    for (;;) {
      SMLoc loc = lexer.peek().loc();
      bool isName = node.kind == Node::Kind::Name;
      if (isName && lexer.accept("(")) {
        node.kind = Node::Kind::Call;
        items(node, ")");
      } else if (lexer.accept("[")) {
        descend();
        node = call(loc, "operator.getitem", std::move(node), expression());
        lexer.expect("]");
      } else if (lexer.accept(".")) {
        std::string field =
            lexer.expect(Token::Kind::Name, "a name").text.str();
        if (isName) {
          node.name += "." + field;
          continue;
        }
        descend();
        node = call(loc, "getattr", std::move(node),
                    Node{.loc = loc, .literal = field});
        if (isCondition && lexer.accept("("))
          lexer.expect(")");
      } else {
        return node;
      }
    }
  }

  /// Parses up to `closing`, and says whether there was a comma.
  bool items(Node &parent, StringRef closing) {
    bool comma = false;
    llvm::StringSet<> keys;
    while (!lexer.accept(closing)) {
      const Node &added = parent.items.emplace_back(item(parent));
      if ((parent.kind == Node::Kind::Dict || !added.key.empty()) &&
          !keys.insert(added.key).second)
        refuseAt(added.loc, "the key '{0}' is repeated", added.key);
      if (lexer.accept(","))
        comma = true;
      else if (!lexer.at(closing))
        lexer.expected(("',' or '" + closing + "'").str());
    }
    return comma;
  }

  Node item(const Node &parent) {
    std::string key;
    if (parent.kind == Node::Kind::Dict) {
      key = lexer.expect(Token::Kind::String, "a string as key").unquoted();
      lexer.expect(":");
    }
    Node node = whole();
    if (parent.kind == Node::Kind::Call) {
      if (node.kind == Node::Kind::Name && lexer.accept("="))
        key = std::exchange(node, expression()).name;
      else if (!parent.items.empty() && !parent.items.back().key.empty())
        refuseAt(node.loc, "a positional argument follows a keyword argument");
    }
    node.key = std::move(key);
    return node;
  }

  Lexer &lexer;
  bool isCondition;
  unsigned depth = 0;
};

} // namespace

Node parseExpression(Lexer &lexer) {
  return ExpressionParser(lexer).expression();
}

Node parseCondition(StringRef text) {
  Lexer lexer(text);
  Node node = ExpressionParser(lexer, /*isCondition=*/true).whole();
  lexer.expect(Token::Kind::End, "nothing more");
  return node;
}

Node parseExpressionList(Lexer &lexer) {
  Node first = parseExpression(lexer);
  if (!lexer.at(","))
    return first;
  Node tuple{.kind = Node::Kind::Tuple, .loc = first.loc};
  tuple.items.push_back(std::move(first));
  while (lexer.accept(",") && !lexer.at(Token::Kind::End) && !lexer.at("="))
    tuple.items.push_back(parseExpression(lexer));
  return tuple;
}

Node parseExpression(StringRef text) {
  Lexer lexer(text);
  Node node = parseExpression(lexer);
  lexer.expect(Token::Kind::End, "nothing more");
  return node;
}

} // namespace thunderc::importer::syntax
