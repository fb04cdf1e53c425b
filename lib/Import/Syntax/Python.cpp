//===- Python.cpp - Parsing the Python that Thunder and FX print ----------===//
//
// Thunder keeps half of a trace in comments: the types, and each call's
// decomposition, indented below it. In a class, which is what FX prints,
// comments mean nothing.
//
//===----------------------------------------------------------------------===//

#include "Refusal.h"
#include "Syntax/Lexer.h"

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

/// Says whether `comment` is `# name: "type"`, and if so gives the type to the
/// binding of that name.
bool applyTypeComment(StringRef comment,
                      llvm::MutableArrayRef<Binding> bindings) {
  auto [name, type] = comment.ltrim("# ").split(": \"");
  if (!type.consume_back("\"") || name.find_first_of(" .") != StringRef::npos)
    return false;
  for (Binding &binding : bindings)
    if (binding.name == name && binding.type.kind == Type::Kind::Unknown) {
      binding.type = parseType(type, locOf(type));
      break;
    }
  return true;
}

Binding target(const Node &node) {
  if (node.kind != Node::Kind::Name || StringRef(node.name).contains('.'))
    refuseAt(node.loc, "only a name can be assigned to: a library cannot "
                       "change Python's objects");
  return {node.name, node.loc};
}

Statement statement(Lexer &lexer) {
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
  }
  // `;  a = b = None` only frees memory.
  if (lexer.accept(";"))
    while (!lexer.at(Token::Kind::End) && !lexer.accept("None")) {
      lexer.expect(Token::Kind::Name, "a name to free");
      lexer.expect("=");
    }
  applyTypeComment(lexer.expect(Token::Kind::End, "the end of the line").text,
                   result.targets);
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

class Parser {
public:
  explicit Parser(ArrayRef<Line> lines) : lines(lines) {}

  /// Imports, decorators and whatever else surrounds a program are skipped.
  std::vector<Graph> file() {
    std::vector<Graph> graphs;
    while (!lines.empty()) {
      Line line = lines.consume_front();
      StringRef next = lines.empty() ? "" : lines.front().text;

      if (dropLabel(line, "class ") && next.starts_with("def forward"))
        graphs.push_back(module(line, 0));
      else if (dropLabel(line, "def ") && isTrace(line.text, next))
        graphs.push_back(thunderFunction(line));
    }
    return graphs;
  }

private:
  static bool starts(const Line &line, StringRef keyword) {
    return line.text.starts_with(keyword) && line.text.contains('(');
  }

  /// Says whether the line has `keyword`, and drops what was printed before it.
  static bool dropLabel(Line &line, StringRef keyword) {
    size_t place = line.text.find(keyword);
    if (place == StringRef::npos || line.text.starts_with("#") ||
        (place > 0 && line.text[place - 1] != ' '))
      return false;
    line.text = line.text.drop_front(place);
    return starts(line, keyword);
  }

  /// Tells a trace from the user's own source, which may be pasted beside it.
  static bool isTrace(StringRef header, StringRef next) {
    return llvm::is_contained({"def computation", "def backward_fn",
                               "def prologue", "def epilogue"},
                              header.split('(').first) ||
           header.contains("]\"") || header.contains("]cpu\"") ||
           (next.starts_with("# ") && next.contains(": \""));
  }

  bool nextIsInside(const Line &header) const {
    return !lines.empty() && (lines.front().indent > header.indent ||
                              lines.front().text.starts_with("#"));
  }

  Graph module(const Line &header, unsigned depth) {
    SMLoc loc = locOf(header.text);
    if (depth > maxNesting)
      refuseAt(loc, "classes are nested more than {0} deep", maxNesting);
    std::optional<Graph> forward;
    std::vector<Graph> nested;
    while (nextIsInside(header)) {
      Line line = lines.consume_front();
      if (starts(line, "class "))
        nested.push_back(module(line, depth + 1));
      else if (starts(line, "def forward"))
        forward = function(line, /*readComments=*/false);
    }
    if (!forward)
      refuseAt(loc, "this class has no 'forward' method");
    if (!forward->parameters.empty())
      forward->parameters.erase(forward->parameters.begin());
    forward->name = header.text.split(' ').second.split('(').first;
    forward->nested = std::move(nested);
    return std::move(*forward);
  }

  Graph thunderFunction(const Line &header) {
    Graph graph = function(header, /*readComments=*/true);
    // The value in a parameter's `int 2` is only an example.
    for (Binding &parameter : graph.parameters)
      if (parameter.type.kind == Type::Kind::Constant)
        parameter.type.kind = Type::Kind::Number;
    return graph;
  }

  Graph function(const Line &header, bool readComments) {
    Lexer signature(header.text, &lines);
    Graph graph{.loc = signature.take().loc()};
    graph.name = signature.expect(Token::Kind::Name, "a name").text;
    graph.parameters = parameters(signature);
    if (!signature.at("->"))
      signature.expect(":");

    while (nextIsInside(header)) {
      Line line = lines.consume_front();
      if (line.text.starts_with("#")) {
        if (readComments)
          applyTypeComment(line.text, graph.body.empty()
                                          ? graph.parameters
                                          : graph.body.back().targets);
        continue;
      }
      Lexer lexer(line.text, &lines);
      if (lexer.accept("return")) {
        graph.result = lexer.at(Token::Kind::End)
                           ? Node{.loc = locOf(line.text)}
                           : parseExpressionList(lexer);
        // Thunder ends a trace with no newline, so the next one may abut.
        if (!lexer.at("import"))
          lexer.expect(Token::Kind::End, "the end of the line");
        return graph;
      }
      if (lexer.at("del") || lexer.at("pass"))
        continue;
      graph.body.push_back(statement(lexer));
      if (readComments)
        decomposition(graph.body.back(), line.indent, 0);
    }
    // The line before those that are left is the last one read.
    refuseAt(locOf(std::prev(lines.begin())->text),
             "'{0}' ends here without a return; was the trace cut short?",
             graph.name);
  }

  /// Parses the comments that are indented below `parent`.
  void decomposition(Statement &parent, unsigned indent, unsigned depth) {
    while (!lines.empty() && lines.front().indent > indent &&
           lines.front().text.starts_with("#")) {
      Line line = lines.consume_front();
      if (depth > maxNesting)
        refuseAt(locOf(line.text),
                 "decompositions are nested more than {0} deep", maxNesting);
      StringRef code = line.text.ltrim("# ");
      bool isCall =
          code.contains('(') &&
          (code.contains(" = ") || !code.split('(').first.contains(' '));
      if (applyTypeComment(line.text, parent.targets) || !isCall)
        continue;
      Lexer lexer(code);
      parent.decomposition.push_back(statement(lexer));
      decomposition(parent.decomposition.back(), line.indent, depth + 1);
    }
  }

  ArrayRef<Line> lines;
};

} // namespace

std::vector<Graph> parsePython(StringRef text) {
  return Parser(splitLines(text)).file();
}

} // namespace thunderc::importer::syntax
