//===- JsonPrinter.cpp - Printing a JSON trace ----------------------------===//
//
// Each parameter and each call takes one line, which no JSON library offers.
//
//===----------------------------------------------------------------------===//

#include "Syntax/Json.h"

#include "llvm/Support/JSON.h"

#include <charconv>
#include <cmath>

namespace thunderc::importer::syntax {
namespace {

llvm::json::Value quoted(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

class Printer {
public:
  explicit Printer(llvm::raw_ostream &os) : os(os) {}

  void document(const Program &program) {
    os << "{\n  \"version\": " << jsonVersion << ",";
    part("prologue", program.prologue);
    part("epilogue", program.epilogue);
    if (program.interface) {
      names("arguments", program.interface->arguments);
      if (!program.interface->keywords.items.empty())
        names("keywords", program.interface->keywords);
    }
    graph(program.computation);
    os << "\n";
  }

private:
  llvm::raw_ostream &newLine() { return (os << "\n").indent(2 * depth); }

  template <typename T, typename F>
  void lines(StringRef brackets, const std::vector<T> &items, F print) {
    os << brackets.front();
    ++depth;
    llvm::interleave(
        items, os, [&](const T &item) { newLine(), print(item); }, ",");
    --depth;
    (items.empty() ? os : newLine()) << brackets.back();
  }

  void part(StringRef key, const std::optional<Graph> &content) {
    if (!content)
      return;
    ++depth;
    newLine() << quoted(key) << ": {";
    graph(*content);
    os << ",";
    --depth;
  }

  void names(StringRef key, const Node &dict) {
    os << "\n  " << quoted(key) << ": ";
    object(dict.items, /*keepLists=*/true);
    os << ",";
  }

  /// Prints what follows the opening brace.
  void graph(const Graph &program) {
    ++depth;
    newLine() << "\"parameters\": ";
    lines("[]", program.parameters,
          [&](const Binding &item) { binding(item); });
    os << ",";
    if (!program.dimensions.empty()) {
      newLine() << "\"dimensions\": ";
      lines("[]", program.dimensions,
            [&](const Dimension &item) { dimension(item); });
      os << ",";
    }
    newLine() << "\"calls\": ";
    statements(program.body);
    os << ",";
    newLine() << "\"return\": ";
    value(program.result, /*keepLists=*/true);
    if (!program.nested.empty()) {
      os << ",";
      newLine() << "\"graphs\": ";
      lines("{}", program.nested, [&](const Graph &nested) {
        os << quoted(nested.name) << ": {";
        graph(nested);
      });
    }
    --depth;
    newLine() << "}";
  }

  void dimension(const Dimension &item) {
    os << "{\"size\": " << quoted(item.size);
    if (!item.name.empty())
      os << ", \"name\": " << quoted(item.name);
    if (item.range.min != Range::lowest)
      os << ", \"min\": ", integer(item.range.min);
    if (item.range.max != Range::highest)
      os << ", \"max\": ", integer(item.range.max);
    os << "}";
  }

  void statements(const std::vector<Statement> &body) {
    lines("[]", body, [&](const Statement &item) { statement(item); });
  }

  void statement(const Statement &line) {
    os << "{";
    if (line.unpacks || !line.targets.empty()) {
      os << (line.unpacks ? "\"results\": [" : "\"result\": ");
      llvm::interleaveComma(line.targets, os,
                            [&](const Binding &item) { binding(item); });
      os << (line.unpacks ? "], " : ", ");
    }
    if (line.value.kind == Node::Kind::Call) {
      call(line.value);
    } else {
      os << "\"value\": ";
      value(line.value, /*keepLists=*/true);
    }
    if (!line.decomposition.empty()) {
      os << ", \"decomposition\": ";
      statements(line.decomposition);
    }
    os << "}";
  }

  void sizes(ArrayRef<std::string> texts) {
    os << "[";
    llvm::interleaveComma(texts, os, [&](StringRef text) {
      if (int64_t size; llvm::to_integer(text, size, 10))
        integer(size);
      else
        os << quoted(text);
    });
    os << "]";
  }

  void binding(const Binding &item) {
    const Type &type = item.type;
    if (type.kind == Type::Kind::Unknown) {
      os << quoted(item.name);
      return;
    }
    os << "{\"name\": " << quoted(item.name) << ", ";
    if (type.kind == Type::Kind::Tensor ||
        type.kind == Type::Kind::SymbolicTensor) {
      if (!item.stateKey.empty())
        os << "\"key\": " << quoted(item.stateKey) << ", ";
      if (item.isUnaliased)
        os << "\"unaliased\": true, ";
    }
    if (type.kind == Type::Kind::Tensor) {
      os << "\"dtype\": " << quoted(info(type.dtype).torchName)
         << ", \"shape\": " << str(type.sizes);
      if (type.strides)
        os << ", \"strides\": " << str(*type.strides);
    } else if (type.kind == Type::Kind::SymbolicTensor) {
      os << "\"dtype\": " << quoted(info(type.dtype).torchName)
         << ", \"shape\": ";
      sizes(type.sizeTexts);
      if (type.strideTexts)
        os << ", \"strides\": ", sizes(*type.strideTexts);
    } else if (type.kind == Type::Kind::SymbolicInt) {
      os << "\"type\": \"int\", \"size\": " << quoted(type.sizeTexts.front());
    } else if (type.kind == Type::Kind::Constant) {
      os << "\"value\": ";
      literal(type.constant);
    } else {
      os << "\"type\": "
         << quoted(type.kind == Type::Kind::Collection ? "collection"
                   : type.dtype == DType::Bool         ? "bool"
                   : type.dtype == DType::I64          ? "int"
                                                       : "float");
    }
    os << "}";
  }

  void call(const Node &node) {
    StringRef name = node.name;
    // Without an overload, the prefix tells primTorch's prims from Thunder's.
    // It also marks a custom operator.
    if (name.count('.') > 3 && (name.starts_with("torch.ops.aten.") ||
                                name.starts_with("torch.ops.prims.")))
      name.consume_front("torch.ops.");
    ArrayRef<Node> all = node.items;
    ArrayRef<Node> positional =
        all.take_while([](const Node &item) { return item.key.empty(); });
    // Only an index means something else as a list than as a tuple.
    bool keepLists = name.contains("getitem") || name.contains("setitem");
    os << "\"op\": " << quoted(name) << ", \"args\": ";
    array(positional, keepLists);
    if (positional.size() < all.size()) {
      os << ", \"kwargs\": ";
      object(all.drop_front(positional.size()), keepLists);
    }
  }

  void array(ArrayRef<Node> items, bool keepLists) {
    os << "[";
    llvm::interleaveComma(items, os,
                          [&](const Node &item) { value(item, keepLists); });
    os << "]";
  }

  void object(ArrayRef<Node> items, bool keepLists) {
    os << "{";
    llvm::interleaveComma(items, os, [&](const Node &item) {
      os << quoted(item.key) << ": ";
      value(item, keepLists);
    });
    os << "}";
  }

  void value(const Node &node, bool keepLists) {
    if (node.kind == Node::Kind::Literal)
      return literal(node.literal);
    if (node.kind == Node::Kind::Tuple ||
        (node.kind == Node::Kind::List && !keepLists))
      return array(node.items, keepLists);
    if (node.kind == Node::Kind::Name) {
      os << quoted(node.name);
      return;
    }
    os << "{";
    if (node.kind == Node::Kind::Call) {
      call(node);
    } else if (node.kind == Node::Kind::List) {
      os << "\"list\": ";
      array(node.items, keepLists);
    } else {
      os << "\"dict\": ";
      object(node.items, keepLists);
    }
    os << "}";
  }

  void tagged(StringRef tag, StringRef text) {
    os << "{" << quoted(tag) << ": " << quoted(text) << "}";
  }

  void literal(const Node::Literal &constant) {
    std::visit(llvm::makeVisitor(
                   [&](std::monostate) { os << "null"; },
                   [&](bool flag) { os << (flag ? "true" : "false"); },
                   [&](int64_t number) { integer(number); },
                   [&](double number) { real(number); },
                   [&](const std::string &text) { tagged("str", text); }),
               constant);
  }

  void integer(int64_t number) {
    // Many readers of JSON keep every number in a double.
    if (llvm::isInt<54>(number))
      os << number;
    else
      tagged("int", std::to_string(number));
  }

  void real(double number) {
    char buffer[32];
    StringRef text(buffer, std::to_chars(buffer, std::end(buffer), number).ptr -
                               buffer);
    if (!std::isfinite(number))
      tagged("float", text);
    else
      os << text << (text.find_first_of(".e") == StringRef::npos ? ".0" : "");
  }

  llvm::raw_ostream &os;
  unsigned depth = 0;
};

} // namespace

void printJson(const Program &program, llvm::raw_ostream &os) {
  Printer(os).document(program);
}

} // namespace thunderc::importer::syntax
