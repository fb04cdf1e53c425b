//===- Indices.cpp - Code for integer expressions -------------------------===//

#include "Loops/Indices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace thunderc;

bool thunderc::fitsIn32Bits(const Expr &expr) {
  // Half the range, so that lanes past the end of a loop do not wrap either.
  constexpr thunderc::Range limits{-(1 << 30), 1 << 30};
  bool fits = expr.range().isWithin(limits);
  expr.walk([&](const Atom &atom) {
    fits &=
        atom.lhs.range().isWithin(limits) && atom.rhs.range().isWithin(limits);
  });
  return fits;
}

namespace {
struct IndexEmitter {
  template <typename Op>
  Value binary(Value x, Value y) {
    int64_t lanes = std::max(lanesOf(x), lanesOf(y));
    x = broadcast(b, x, lanes);
    return b.createOrFold<Op>(x, broadcast(b, y, lanes));
  }
  Value emit(const Expr &expr);
  Value emit(const Atom &atom);

  ImplicitLocOpBuilder &b;
  Type element;
  llvm::function_ref<Value(const Atom &)> variable;
};
} // namespace

static constexpr StringLiteral symbolAttribute = "symbol";

static Value placeholder(ImplicitLocOpBuilder &b, unsigned id) {
  auto op = UnrealizedConversionCastOp::create(b, b.getI64Type(), ValueRange());
  op->setAttr(symbolAttribute, b.getI64IntegerAttr(id));
  return op.getResult(0);
}

void thunderc::supplySymbols(ImplicitLocOpBuilder &b, Operation *root,
                             llvm::function_ref<Value(unsigned)> value) {
  OpBuilder::InsertionGuard guard(b);
  root->walk([&](UnrealizedConversionCastOp op) {
    b.setInsertionPoint(op);
    op.getResult(0).replaceAllUsesWith(
        value(op->getAttrOfType<IntegerAttr>(symbolAttribute).getInt()));
    op.erase();
  });
}

Value IndexEmitter::emit(const Atom &atom) {
  if (atom.isVariable()) {
    Value value = atom.kind == AtomKind::Symbol ? placeholder(b, atom.id)
                                                : variable(atom);
    Type type = withLanes(element, lanesOf(value));
    if (type == value.getType())
      return value;
    return element.isInteger(64) ? b.createOrFold<arith::ExtSIOp>(type, value)
                                 : b.createOrFold<arith::TruncIOp>(type, value);
  }
  Value x = emit(atom.lhs), y = emit(atom.rhs);
  if (atom.kind == AtomKind::Min)
    return binary<arith::MinSIOp>(x, y);
  if (atom.kind == AtomKind::Max)
    return binary<arith::MaxSIOp>(x, y);

  if (!provablyLess(0, atom.rhs))
    y = binary<arith::MaxSIOp>(y, integer(b, 1, element));
  if (provablyLessEqual(0, atom.lhs))
    return atom.kind == AtomKind::Mod ? binary<arith::RemUIOp>(x, y)
                                      : binary<arith::DivUIOp>(x, y);
  // For negative x, the quotient rounded down is ~(~x / y).
  Value sign = binary<arith::ShRSIOp>(
      x, integer(b, element.getIntOrFloatBitWidth() - 1, element));
  Value quotient = binary<arith::XOrIOp>(
      binary<arith::DivUIOp>(binary<arith::XOrIOp>(x, sign), y), sign);
  if (atom.kind == AtomKind::FloorDiv)
    return quotient;
  return binary<arith::SubIOp>(x, binary<arith::MulIOp>(quotient, y));
}

Value IndexEmitter::emit(const Expr &expr) {
  // Scalars are summed apart, outer loops first, so that LLVM can hoist them.
  Value scalars, vectors;
  auto add = [&](Value value) {
    Value &sum = lanesOf(value) == 1 ? scalars : vectors;
    sum = sum ? binary<arith::AddIOp>(sum, value) : value;
  };
  for (const Term &term : expr.terms()) {
    Value value = emit(term.factors.front());
    for (const Atom &factor : llvm::drop_begin(term.factors))
      value = binary<arith::MulIOp>(value, emit(factor));
    if (term.coefficient != 1)
      value =
          binary<arith::MulIOp>(value, integer(b, term.coefficient, element));
    add(value);
  }
  if (expr.constantTerm() != 0 || expr.isConstant())
    add(integer(b, expr.constantTerm(), element));
  if (scalars && vectors)
    return binary<arith::AddIOp>(scalars, vectors);
  return scalars ? scalars : vectors;
}

Value thunderc::emitIndex(ImplicitLocOpBuilder &b, const Expr &expr,
                          Type element,
                          llvm::function_ref<Value(const Atom &)> variable) {
  return IndexEmitter{b, element, variable}.emit(expr);
}
