//===- Sizes.cpp - Symbols, and their names -------------------------------===//

#include "thunderc/Prims/Sizes.h"

#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/StringExtras.h"

using namespace thunderc;

#define GET_OP_CLASSES
#include "thunderc/Prims/Sizes.cpp.inc"

static const Atom *asSymbol(const Expr &expr) {
  const Atom *atom = expr.asAtom();
  return atom && atom->kind == AtomKind::Symbol ? atom : nullptr;
}

mlir::LogicalResult prims::BindOp::verify() {
  if ((getValue() &&
       (dtypeOf(getValue()) != DType::I64 || !sizesOf(getValue()).empty())) ||
      getSymbol().size() != 1 || !asSymbol(getSymbol().front()) ||
      !dependsOnData(getSymbol().front()))
    return emitOpError("needs a 0-d i64, and one symbol from s")
           << firstDataSymbol << " on";
  return mlir::success();
}

std::optional<size_t> SizeTable::find(unsigned id) const {
  for (auto [index, symbol] : llvm::enumerate(symbols))
    if (symbol.atom.id == id)
      return index;
  return std::nullopt;
}

std::string SizeTable::spell(const Expr &expr) const {
  std::string printed = expr.str(), text;
  for (StringRef rest = printed; !rest.empty();) {
    // No other word of an expression has an `s`.
    text += rest.take_until([](char c) { return c == 's'; });
    rest = rest.substr(rest.find('s'));
    unsigned id = 0;
    if (!rest.consume_front("s") || rest.consumeInteger(10, id))
      continue;
    std::optional<size_t> index = find(id);
    text += index ? symbols[*index].name : "s" + std::to_string(id);
    if (rest.starts_with("("))
      rest = rest.split(')').second;
  }
  return text;
}
