//===- Syntax.h - What every trace format is read into ----------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SYNTAX_SYNTAX_H
#define THUNDERC_IMPORT_SYNTAX_SYNTAX_H

#include "thunderc/Prims/DType.h"
#include "thunderc/Symbolic/Expr.h"

#include "llvm/Support/SMLoc.h"

#include <string>
#include <variant>
#include <vector>

namespace thunderc::importer::syntax {
using llvm::SMLoc;

/// An expression. Operators and subscripts are calls, to `operator.add`,
/// `operator.getitem` and so on.
struct Node {
  enum class Kind : uint8_t { Literal, Name, Tuple, List, Dict, Call };
  /// std::monostate is None.
  using Literal =
      std::variant<std::monostate, bool, int64_t, double, std::string>;

  Kind kind = Kind::Literal;
  SMLoc loc;
  Literal literal;
  /// A Name or a callee, dots included.
  std::string name;
  /// A collection's items, or a call's arguments.
  std::vector<Node> items;
  /// In a dict, this item's key; in a call, its keyword if it has one.
  std::string key;
};

/// What an annotation says.
struct Type {
  enum class Kind : uint8_t {
    /// There is none, or it says nothing that we use.
    Unknown,
    Tensor,
    /// A tensor with a size that is not a constant.
    SymbolicTensor,
    /// An int that is a size.
    SymbolicInt,
    /// A number that is known only at run time.
    Number,
    /// A number that is known now.
    Constant,
    /// A parameter that is unpacked later.
    Collection,
  };

  Kind kind = Kind::Unknown;
  SMLoc loc;
  DType dtype = DType::F32;
  Exprs sizes;
  std::optional<Exprs> strides;
  Node::Literal constant;
  /// For the symbolic kinds, in place of the sizes and strides: `2*s0 + 1`.
  std::vector<std::string> sizeTexts;
  std::optional<std::vector<std::string>> strideTexts;

  /// Makes it a Tensor if all the texts are integers, else a SymbolicTensor.
  void readTexts();
};

/// A parameter, or a name that a statement defines.
struct Binding {
  std::string name;
  SMLoc loc;
  Type type = {};
  /// For a model's parameter, buffer or constant: its key in `state_dict`.
  std::string stateKey = {};
  /// A tensor whose writes were traced on the premise that no other argument
  /// sees them.
  bool isUnaliased = false;
};

/// What an export says of one of its parameters' symbolic sizes.
struct Dimension {
  /// As the parameter's type spells it: `s0`, or `2*s0`.
  std::string size;
  /// That of its Dim, if it is one symbol and that is known.
  std::string name = {};
  Range range = {};
};

struct Statement {
  std::vector<Binding> targets;
  /// True for `(a,) = value`, false for `a = value`.
  bool unpacks = false;
  Node value;
  /// The statements that Thunder prints below a call.
  std::vector<Statement> decomposition;
};

struct Graph {
  std::string name;
  SMLoc loc;
  std::vector<Binding> parameters;
  std::vector<Statement> body;
  Node result;
  /// The graphs that `self.NAME` refers to.
  std::vector<Graph> nested;
  std::vector<Dimension> dimensions = {};
};

// Each of these throws a Refusal. Locations point into `text`.

/// Every top-level function and class in the text that Thunder or FX printed.
std::vector<Graph> parsePython(StringRef text);
/// One Python expression.
Node parseExpression(StringRef text);
/// An annotation of either printer, without its quotes.
Type parseType(StringRef text, SMLoc loc);

} // namespace thunderc::importer::syntax

#endif // THUNDERC_IMPORT_SYNTAX_SYNTAX_H
