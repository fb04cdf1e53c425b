//===- Parameters.cpp - The symbols in parameters' types ------------------===//

#include "Values/Sizes/Scope.h"

#include "thunderc/Prims/Strides.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/ScopedPrinter.h"

#include <numeric>

namespace thunderc::importer {
using syntax::Node;

static std::string spell(const Node &node) {
  if (node.kind == Node::Kind::Literal)
    return std::visit(
        llvm::makeVisitor(
            [](std::monostate) { return std::string(); },
            [](const auto &value) { return llvm::to_string(value); }),
        node.literal);
  if (node.kind == Node::Kind::Name)
    return node.name;
  StringRef name = node.name;
  name.consume_front("operator.");
  return name.str() + "(" +
         llvm::join(llvm::map_range(node.items, spell), ", ") + ")";
}

/// SymPy prints these both as operators and by its own names.
Expr SizeScope::evaluate(const Node &node, Range range) {
  if (const auto *number = std::get_if<int64_t>(&node.literal))
    return *number;
  if (node.kind == Node::Kind::Name)
    return symbol(node.name, range);
  // What was rounded from a float is a size of its own. The program demands
  // whatever relation it needs.
  if (StringRef(node.name).ends_with("ToInt") ||
      llvm::is_contained({"floor", "ceiling", "Abs"}, node.name))
    return symbol(spell(node), range);
  auto items = llvm::map_to_vector(
      node.items, [&](const Node &item) { return evaluate(item, range); });
  if (node.name == "operator.neg" && items.size() == 1)
    return -items.front();

  using Apply = Expr (*)(const Expr &, const Expr &);
  auto power = [](const Expr &base, const Expr &exponent) {
    require(provablyIndexes(exponent, 9) && exponent.isConstant(), "");
    return product(Exprs(exponent.constantTerm(), base));
  };
  auto apply =
      llvm::StringSwitch<Apply>(node.name)
          .Case("operator.add", [](auto &a, auto &b) { return a + b; })
          .Case("operator.sub", [](auto &a, auto &b) { return a - b; })
          .Case("operator.mul", [](auto &a, auto &b) { return a * b; })
          .Cases({"operator.floordiv", "FloorDiv", "CleanDiv"}, floorDiv)
          .Case("CeilDiv", ceilDiv)
          .Cases({"operator.mod", "Mod", "PythonMod"}, mod)
          .Cases({"operator.pow", "PowByNatural"}, power)
          .Cases({"Max", "max"}, max)
          .Cases({"Min", "min"}, min)
          .Default(nullptr);
  require(apply && items.size() >= 2, "");
  Expr result =
      std::accumulate(items.begin() + 1, items.end(), items[0], apply);
  // Products of sums grow exponentially.
  require(result.terms().size() <= 256, "");
  return result;
}

Expr SizeScope::parse(const std::string &text, llvm::SMLoc loc, Range range) {
  try {
    return evaluate(syntax::parseExpression(text), range);
  } catch (const Refusal &) {
    refuseAt(loc,
             "'{0}' is not a size or a stride: expected integers and names, "
             "with +, -, *, //, %, Min and Max",
             text);
  }
}

/// Printed strides have forms such as `Max(1, s0)`, for the sake of tensors
/// that are empty. This drops them, as such strides make no difference.
static Expr ifNotEmpty(const Expr &stride, ArrayRef<Expr> sizes) {
  Expr result = stride.constantTerm();
  for (const Term &term : stride.terms()) {
    Expr value = term.coefficient;
    for (const Atom &atom : term.factors) {
      Expr factor = Expr::fromAtom(atom);
      if (atom.kind >= AtomKind::Min) {
        Expr a = ifNotEmpty(atom.lhs, sizes), b = ifNotEmpty(atom.rhs, sizes);
        auto isAtMost = [&](const Expr &x, const Expr &y) {
          return x == 1 || llvm::any_of(sizes, [&](const Expr &size) {
                   return x * size == y;
                 });
        };
        if (isAtMost(a, b) || isAtMost(b, a))
          factor = isAtMost(a, b) == (atom.kind == AtomKind::Min) ? a : b;
      }
      value *= factor;
    }
    result += value;
  }
  return result;
}

void SizeScope::obeyRange(StringRef text, const Expr &size, llvm::SMLoc loc) {
  llvm::SaveAndRestore enter(operation, StringRef("the export"));
  for (const syntax::Dimension &dimension : dimensions)
    if (auto [least, most] = dimension.range;
        dimension.size == text &&
        !((least == Range::lowest || demandAtMost(least, size)) &&
          (most == Range::highest || demandAtMost(size, most))))
      refuseAt(loc,
               "the size {0} cannot be in the range that the export states",
               text);
}

syntax::Type SizeScope::resolve(const syntax::Binding &parameter) {
  using Kind = syntax::Type::Kind;
  syntax::Type type = parameter.type;
  if (type.kind != Kind::SymbolicTensor && type.kind != Kind::SymbolicInt)
    return type;
  bool isTensor = type.kind == Kind::SymbolicTensor;
  type.kind = isTensor ? Kind::Tensor : Kind::Number;
  for (const std::string &text : type.sizeTexts) {
    type.sizes.push_back(
        parse(text, type.loc, {isTensor ? 0 : Range::lowest, Range::highest}));
    attempt.given.push_back(type.sizes.back());
    attempt.places.push_back(type.loc);
    obeyRange(text, type.sizes.back(), type.loc);
    llvm::SaveAndRestore enter(operation, StringRef(parameter.name));
    if (isTensor && !demandAtMost(0, type.sizes.back()))
      refuseAt(type.loc, "{0}: the size '{1}' is negative", parameter.name,
               text);
  }
  if (!type.strideTexts)
    return type;

  // A stride with a symbol of its own could be anything. The library is
  // compiled for a dense tensor in the same order, and copies others.
  SmallVector<SizeTable::Symbol, 0> before(attempt.table.symbols.begin(),
                                           attempt.table.symbols.end());
  auto ofSizes = symbolsOf(product(llvm::map_to_vector(
      type.sizes, [](const Expr &size) { return size == 0 ? 1 : size; })));
  Exprs strides;
  bool isFree = false;
  for (const std::string &text : *type.strideTexts) {
    Expr stride = parse(text, type.loc, {0, Range::highest});
    strides.push_back(
        ifNotEmpty(stride, type.sizes).substitute([&](const Atom &symbol) {
          bool isSize = llvm::is_contained(ofSizes, symbol);
          isFree |= !isSize;
          return isSize ? Expr::fromAtom(symbol) : int64_t{1} << 24;
        }));
  }
  attempt.table.symbols.assign(before.begin(), before.end());
  if (isFree && strides.size() == type.sizes.size())
    strides =
        packedStrides(type.sizes, Layout{type.sizes, strides}.innermostFirst());
  type.strides = strides;
  return type;
}

std::optional<Expr> SizeScope::resolve(const std::string &text,
                                       llvm::SMLoc loc) {
  size_t before = attempt.table.symbols.size();
  Expr size = parse(text, loc, {});
  return attempt.table.symbols.size() == before ? std::optional(size)
                                                : std::nullopt;
}

Tensor SizeScope::declareNumber(const syntax::Binding &parameter,
                                const syntax::Type &type,
                                const Tensor &argument, unsigned slot) {
  if (!type.sizes.empty())
    return attempt.sizeOfSlot[slot] = type.sizes.front();
  Tensor number = argument.item();
  if (number.is(Integers))
    attempt.arguments[number] = {parameter.name, slot};
  return number;
}

} // namespace thunderc::importer
