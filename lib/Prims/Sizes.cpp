//===- Sizes.cpp - The table of sizes as an attribute ---------------------===//

#include "thunderc/Prims/Sizes.h"

#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/StringExtras.h"

using namespace thunderc;
using mlir::ArrayAttr;
using mlir::Attribute;
using prims::ExprsAttr;

#define GET_OP_CLASSES
#include "thunderc/Prims/Sizes.cpp.inc"

static constexpr llvm::StringLiteral attributeName = "prims.sizes";

static const Atom *asSymbol(const Expr &expr) {
  const Atom *atom = expr.asAtom();
  return atom && atom->kind == AtomKind::Symbol ? atom : nullptr;
}

mlir::LogicalResult prims::BindOp::verify() {
  if (dtypeOf(getValue()) != DType::I64 || !sizesOf(getValue()).empty() ||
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

// Each list has a row for each item: its expression, then its other fields.

void SizeTable::write(mlir::ModuleOp module) const {
  if (empty())
    return;
  mlir::Builder b(module);
  mlir::NamedAttrList fields;
  auto list = [&](StringRef name, const auto &items, auto row) {
    if (!items.empty())
      fields.set(name, b.getArrayAttr(llvm::map_to_vector(items, row)));
  };
  auto row = [&](const Expr &expr, auto... others) -> Attribute {
    return b.getArrayAttr({ExprsAttr::get(b.getContext(), expr), others...});
  };
  list("symbols", symbols, [&](const Symbol &symbol) {
    return row(Expr::fromAtom(symbol.atom), b.getStringAttr(symbol.name),
               b.getStringAttr(symbol.reason),
               b.getStringAttr(symbol.printedName));
  });
  list("requirements", requirements, [&](const Requirement &need) {
    return row(need.margin, b.getStringAttr(need.message),
               b.getI64IntegerAttr(need.kind));
  });
  list("numbers", numbers, [&](const auto &number) {
    return row(number.second, b.getI64IntegerAttr(number.first));
  });
  list("reservations", reservations, row);
  module->setAttr(attributeName, fields.getDictionary(b.getContext()));
}

/// Calls `add` with each row's expression and fields, if all have those types.
template <typename... Fields>
static bool readRows(mlir::DictionaryAttr table, StringRef name, auto add) {
  auto rows = table.getAs<ArrayAttr>(name);
  return !rows || llvm::all_of(rows, [&](Attribute attr) {
    auto row = dyn_cast<ArrayAttr>(attr);
    if (!row || row.size() != 1 + sizeof...(Fields))
      return false;
    auto exprs = dyn_cast<ExprsAttr>(row[0]);
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return exprs && exprs.getValue().size() == 1 &&
             (isa<Fields>(row[I + 1]) && ...) &&
             add(exprs.getValue().front(), cast<Fields>(row[I + 1])...);
    }(std::index_sequence_for<Fields...>());
  });
}

mlir::FailureOr<SizeTable> SizeTable::read(mlir::ModuleOp module) {
  using mlir::StringAttr;
  SizeTable table;
  auto fields = module->getAttrOfType<mlir::DictionaryAttr>(attributeName);
  if (!fields)
    return table;
  auto addSymbol = [&](const Expr &expr, StringAttr name, StringAttr reason,
                       StringAttr printed) {
    if (asSymbol(expr))
      table.symbols.push_back(
          {*expr.asAtom(), name.str(), reason.str(), printed.str()});
    return asSymbol(expr) != nullptr;
  };
  auto addRequirement = [&](const Expr &margin, StringAttr message,
                            mlir::IntegerAttr kind) {
    table.requirements.push_back(
        {margin, message.str(),
         Requirement::Kind(
             kind.getValue().getLimitedValue(Requirement::Guard))});
    return true;
  };
  auto addNumber = [&](const Expr &size, mlir::IntegerAttr place) {
    return table.numbers.emplace(place.getValue().getLimitedValue(), size)
        .second;
  };
  auto addReservation = [&](const Expr &bytes) {
    table.reservations.push_back(bytes);
    return true;
  };
  if (readRows<StringAttr, StringAttr, StringAttr>(fields, "symbols",
                                                   addSymbol) &&
      readRows<StringAttr, mlir::IntegerAttr>(fields, "requirements",
                                              addRequirement) &&
      readRows<mlir::IntegerAttr>(fields, "numbers", addNumber) &&
      readRows<>(fields, "reservations", addReservation))
    return table;
  return mlir::emitError(module.getLoc())
         << "the module needs a well-formed '" << attributeName << "'";
}
