//===- Python.cpp - Parsing the Python that Thunder and FX print ----------===//
//
// Thunder keeps half of a trace in comments: the types, and each call's
// decomposition, indented below it. In a class, which is what FX prints,
// comments mean nothing.
//
//===----------------------------------------------------------------------===//

#include "Syntax/Python.h"

#include "Refusal.h"
#include "Syntax/Advice.h"
#include "Syntax/Contract.h"
#include "Syntax/Lexer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace thunderc::importer::syntax {
namespace {

SMLoc locOf(StringRef text) { return SMLoc::getFromPointer(text.data()); }

/// Parses what follows the colon in `name: type`, quoted or not.
Type annotation(Lexer &lexer) {
  Token first = lexer.peek();
  if (lexer.at(Token::Kind::String))
    return parseType(lexer.take().unquoted(), first.loc());
  std::string text;
  for (unsigned open = 0; !lexer.at(Token::Kind::End);) {
    if (open == 0 && (lexer.at(",") || lexer.at(")") || lexer.at("=")))
      break;
    open += lexer.at("[") + lexer.at("(") - lexer.at("]") - lexer.at(")");
    text += lexer.take().text;
  }
  return parseType(text, first.loc());
}

bool isName(StringRef text) {
  return !text.empty() && llvm::all_of(text, isNameCharacter);
}

/// Gives the types in comments to the names that a line has just bound.
class TypeComments {
public:
  explicit TypeComments(llvm::MutableArrayRef<Binding> bindings)
      : bindings(bindings) {}

  /// Says whether `comment` is `# name: "type"`, with or without the quotes.
  bool apply(StringRef comment) {
    auto [name, type] = comment.ltrim("# \t").split(':');
    type = type.ltrim();
    bool isQuoted = type.size() > 1 && type.front() == type.back() &&
                    (type.front() == '"' || type.front() == '\'');
    auto isNumber = [&](StringRef word) {
      return type.split(' ').first == word;
    };
    if (!isName(name) ||
        !(isQuoted || (type.ends_with("]") && !type.contains('"')) ||
          llvm::any_of(
              ArrayRef<StringRef>{"bool", "int", "float", "Collection"},
              isNumber)))
      return false;
    // They come in order, so this takes one step however many there are.
    for (size_t left = bindings.size(); left > 0; --left) {
      Binding &binding = bindings[next++ % bindings.size()];
      if (binding.name == name && binding.type.kind == Type::Kind::Unknown) {
        binding.type = isQuoted ? parseType(Token{.text = type}.unquoted(),
                                            locOf(type.drop_front()))
                                : parseType(type, locOf(type));
        break;
      }
    }
    return true;
  }

private:
  llvm::MutableArrayRef<Binding> bindings;
  size_t next = 0;
};

Binding target(const Node &node) {
  if (node.kind != Node::Kind::Name || StringRef(node.name).contains('.'))
    refuseAt(node.loc, "only a name can be assigned to: a library cannot "
                       "change Python's objects");
  return {node.name, node.loc};
}

/// `a = b = None` only frees memory.
void readFreed(Lexer &lexer, llvm::StringSet<> &freed) {
  while (!lexer.at(Token::Kind::End) && !lexer.accept("None")) {
    freed.insert(lexer.expect(Token::Kind::Name, "a name to free").text);
    lexer.expect("=");
  }
}

Statement statement(Lexer &lexer, llvm::StringSet<> &freed) {
  for (StringRef keyword : {"if", "for", "while", "with", "try"})
    if (lexer.at(keyword))
      refuseAt(lexer.peek().loc(), "a trace cannot hold '{0}' statements",
               keyword);
  Statement result{.value = parseExpressionList(lexer)};
  if (lexer.at(":") || lexer.at("=")) {
    const Node &left = result.value;
    result.unpacks =
        left.kind == Node::Kind::Tuple || left.kind == Node::Kind::List;
    for (const Node &node : result.unpacks ? ArrayRef(left.items) : left)
      result.targets.push_back(target(node));
    if (!result.unpacks && lexer.accept(":"))
      result.targets.front().type = annotation(lexer);
    lexer.expect("=");
    result.value = parseExpressionList(lexer);
  } else if (result.value.kind != Node::Kind::Call) {
    // Python would take it, but `...` stands for lines that were left out.
    refuseAt(result.value.loc, "expected an assignment or a call");
  }
  for (const Binding &binding : result.targets)
    freed.erase(binding.name);
  // A formatter gives the names to free a line of their own.
  if (result.value.kind == Node::Kind::Name && lexer.accept("=")) {
    result.value = {.loc = result.value.loc};
    readFreed(lexer, freed);
  } else if (lexer.accept(";")) {
    readFreed(lexer, freed);
  }
  TypeComments(result.targets)
      .apply(lexer.expect(Token::Kind::End, "the end of the line").text);
  return result;
}

std::vector<Binding> parameters(Lexer &lexer) {
  std::vector<Binding> result;
  lexer.expect("(");
  while (!lexer.accept(")")) {
    bool variadic = lexer.accept("*") || lexer.accept("**");
    Token name = lexer.expect(Token::Kind::Name, "a parameter");
    Binding &binding = result.emplace_back(name.text.str(), name.loc());
    if (variadic)
      binding.type.kind = Type::Kind::Collection;
    if (lexer.accept(":"))
      binding.type = annotation(lexer);
    if (!lexer.at(")"))
      lexer.expect(",");
  }
  return result;
}

/// The code in a comment, if that is a line of a decomposition.
StringRef commentedCall(const Line &line) {
  StringRef code = line.text.ltrim("# \t");
  bool isCall = code.contains('(') &&
                (code.contains(" = ") || !code.split('(').first.contains(' '));
  return isCall ? code : "";
}

/// Reads one function. Lines may have been lost, cut or wrapped on their way
/// here, so whatever does not look as it was printed is refused.
class FunctionParser {
public:
  FunctionParser(Lines &lines, bool isThunder)
      : header(lines.take()), lines(lines), isThunder(isThunder) {}

  Graph parse() {
    signature();
    TypeComments types(graph.parameters);
    while (!lines.empty()) {
      Line line = lines.take();
      if (line.isComment()) {
        if (isThunder && !types.apply(line.text) && bodyIndent &&
            line.indent > *bodyIndent + indentTolerance &&
            !commentedCall(line).empty())
          refuseDamaged(locOf(line.text),
                        "this decomposition has no call above it");
        continue;
      }
      if (bodyLine(line))
        return std::move(graph);
      if (!graph.body.empty())
        types = TypeComments(graph.body.back().targets);
    }
    refuseAt(locOf(lines.previous().text),
             "'{0}' ends here without a return; was the trace cut short, this "
             "line wrapped, or other output mixed in? If so, {1}",
             graph.name, advice());
  }

private:
  StringRef advice() const { return isThunder ? thunderAdvice : fxAdvice; }

  [[noreturn]] void refuseDamaged(SMLoc loc, StringRef message) const {
    refuseAt(loc, "{0}; was the text cut or wrapped? If so, {1}", message,
             advice());
  }

  /// Runs `parse`, which reads `line`. If that fails where a line ends, or
  /// further on, the cause is probably not in the program.
  template <typename F>
  auto suspectingDamage(const Line &line, F parse) {
    try {
      return parse();
    } catch (const Refusal &refusal) {
      if (refusal.loc.getPointer() >= line.text.end() || lines.empty() ||
          lines.front().indent < line.indent - indentTolerance ||
          StringRef(refusal.message).ends_with("never ends") ||
          StringRef(refusal.message).ends_with("or a call"))
        refuseDamaged(refusal.loc, refusal.message);
      throw;
    }
  }

  void signature() {
    suspectingDamage(header, [&] {
      Lexer lexer(header.text, &lines);
      graph.loc = lexer.take().loc();
      graph.name = lexer.expect(Token::Kind::Name, "a name").text;
      graph.parameters = parameters(lexer);
      if (lexer.at("->"))
        return;
      lexer.expect(":");
      lexer.expect(Token::Kind::End, "the end of the line");
    });
  }

  /// Says whether it was the return.
  bool bodyLine(const Line &line) {
    if (!bodyIndent)
      bodyIndent = line.indent;
    if (std::abs(line.indent - *bodyIndent) > indentTolerance)
      refuseDamaged(locOf(line.text),
                    "this line is not indented like those above it");
    if (line.text.contains("tree_flatten_spec(") ||
        (line.text.ends_with(";") && !line.text.contains('=')))
      refuseAt(locOf(line.text),
               "this graph unpacks its arguments by a spec that is not in the "
               "text; {0}",
               fxAdvice);
    size_t count = graph.body.size();
    bool isReturn = suspectingDamage(line, [&] {
      Lexer lexer(line.text, &lines);
      if (lexer.accept("return")) {
        graph.result = lexer.at(Token::Kind::End)
                           ? Node{.loc = locOf(line.text)}
                           : parseExpressionList(lexer);
        lexer.expect(Token::Kind::End, "the end of the line");
        return true;
      }
      if (!lexer.at("del") && !lexer.at("pass"))
        graph.body.push_back(statement(lexer, freed));
      return false;
    });
    if (graph.body.size() > count && !isThunder &&
        StringRef(graph.body.back().value.name).starts_with("l_") &&
        graph.body.back().value.kind == Node::Kind::Call)
      refuseAt(locOf(line.text),
               "this is Dynamo's graph, which calls Python's methods; take "
               "the one from TORCH_LOGS=aot_graphs, or {0}",
               fxAdvice);
    if (isReturn)
      checkReturnIsWhole(line);
    else if (isThunder && graph.body.size() > count)
      decomposition(graph.body.back(), line.indent, 0);
    return isReturn;
  }

  /// `return add_1` is still Python when it is cut anywhere.
  void checkReturnIsWhole(const Line &line) const {
    const Node &last =
        graph.result.kind == Node::Kind::Tuple && !graph.result.items.empty()
            ? graph.result.items.back()
            : graph.result;
    bool endsText = *line.text.end() == '\0';
    if ((last.kind == Node::Kind::Name && freed.contains(last.name) &&
         line.text.ends_with(last.name)) ||
        (endsText && (line.text == "return" || line.text.ends_with(","))))
      refuseDamaged(locOf(line.text), "this return is incomplete");
  }

  /// Parses the comments that are indented below `parent`.
  void decomposition(Statement &parent, int indent, unsigned depth) {
    TypeComments types(parent.targets);
    while (!lines.empty() && lines.front().indent > indent &&
           lines.front().isComment()) {
      Line line = lines.take();
      if (depth > maxNesting)
        refuseAt(locOf(line.text),
                 "decompositions are nested more than {0} deep", maxNesting);
      StringRef code = commentedCall(line);
      if (types.apply(line.text) || code.empty())
        continue;
      parent.decomposition.push_back(suspectingDamage(line, [&] {
        Lexer lexer(code);
        return statement(lexer, freed);
      }));
      decomposition(parent.decomposition.back(), line.indent, depth + 1);
    }
  }

  Line header;
  Lines &lines;
  bool isThunder;
  Graph graph;
  std::optional<int> bodyIndent;
  llvm::StringSet<> freed;
};

/// A method of FX's, without its `self`.
Graph parseMethod(Lines &lines) {
  Graph graph = FunctionParser(lines, /*isThunder=*/false).parse();
  if (!graph.parameters.empty())
    graph.parameters.erase(graph.parameters.begin());
  return graph;
}

Graph parseClass(Lines &lines, unsigned depth) {
  Line owner = lines.take();
  if (depth > maxNesting)
    refuseAt(locOf(owner.text), "classes are nested more than {0} deep",
             maxNesting);
  if (!lines.front().text.starts_with("def forward("))
    refuseAt(locOf(owner.text), "this class has no 'forward' method");
  int memberIndent =
      std::max(owner.indent + 1, lines.front().indent - indentTolerance);
  Graph graph = parseMethod(lines);
  graph.name = definedName(owner.text);
  for (;;)
    if (lines.front().isComment())
      lines.take();
    else if (lines.front().text.starts_with("class ") &&
             lines.front().indent >= memberIndent)
      graph.nested.push_back(parseClass(lines, depth + 1));
    else
      return graph;
}

} // namespace

StringRef definedName(StringRef text) {
  return text.split(' ').second.take_while(
      [](char c) { return isNameCharacter(c) || c == '<' || c == '>'; });
}

Graph parseDefinition(StringRef text) {
  Lines lines(text);
  if (bool isClass = lines.front().text.starts_with("class ");
      isClass || lines.front().text.starts_with("def forward(self")) {
    Graph graph = isClass ? parseClass(lines, 0) : parseMethod(lines);
    readContract(graph, lines);
    return graph;
  }
  Graph graph = FunctionParser(lines, /*isThunder=*/true).parse();
  // The value in a parameter's `int 2` is only an example.
  for (Binding &parameter : graph.parameters)
    if (parameter.type.kind == Type::Kind::Constant)
      parameter.type.kind = Type::Kind::Number;
  return graph;
}

} // namespace thunderc::importer::syntax
