//===- Inliner.cpp - One element of a tensor, as scalar code --------------===//

#include "Lowering/Inliner.h"

#include "thunderc/Prims/Ops.h"
#include "thunderc/Symbolic/Symbols.h"

#include "mlir/IR/Matchers.h"

using namespace thunderc;
using namespace thunderc::kernel;
using namespace thunderc::prims;

Value Inliner::materialize(const Element &element) {
  const auto *expr = std::get_if<Expr>(&element);
  return expr ? index(bind(*expr)) : std::get<Value>(element);
}

Value Inliner::valueAt(Value tensor, ArrayRef<Expr> index) {
  return materialize(elementAt(tensor, index));
}

Expr Inliner::positionAt(Value tensor, ArrayRef<Expr> index,
                         const Expr &extent) {
  Element element = elementAt(tensor, index);
  if (const auto *expr = std::get_if<Expr>(&element))
    return max(min(*expr, extent - 1), 0);
  return positionOf(std::get<Value>(element), extent);
}

Expr Inliner::positionOf(Value value, const Expr &extent) {
  // Variables with different extents must not share a number.
  positions.push_back(value);
  return Expr::dynamic(positions.size() - 1, extent);
}

Inliner::Element Inliner::elementAt(Value tensor, ArrayRef<Expr> index) {
  if (typeOf(tensor).isEmpty())
    return add(b.full({}, dtypeOf(tensor), 0.0));
  if (auto stored = storages.find(tensor); stored != storages.end())
    return load(
        stored->second.buffer,
        bind(Layout{sizesOf(tensor), stored->second.strides}.offsetOf(index)));

  std::pair key{tensor.getAsOpaquePointer(), index.vec()};
  if (auto found = known.find(key); found != known.end())
    return found->second;
  mlir::Location outer = b.getLoc();
  b.setLoc(tensor.getLoc());
  Element element = compute(tensor.getDefiningOp(), index);
  b.setLoc(outer);
  return known[std::move(key)] = element;
}

Inliner::Element Inliner::compute(Operation *op, ArrayRef<Expr> index) {
  DType dtype = dtypeOf(op->getResult(0));
  if (auto view = dyn_cast<IndexingOp>(op))
    return elementAt(op->getOperand(0), view.getSourceIndex(index));
  if (isa<ElementwiseOp>(op))
    return elementwise(op, index);
  if (isa<CatOp>(op))
    return cat(op, index);
  if (isa<PadOp>(op))
    return pad(op, index);
  if (auto full = dyn_cast<FullOp>(op)) {
    if (dtype == DType::I64)
      return Expr(cast<mlir::IntegerAttr>(full.getValue()).getInt());
    return constant(full.getValue(), dtype);
  }
  if (auto iota = dyn_cast<IotaOp>(op))
    return iota.getMap().at(index).front();
  if (auto view = dyn_cast<AsStridedOp>(op)) {
    Expr start = view.getOffset().value_or(Expr(0)).front();
    return load(
        storages.at(view.getInput()).buffer,
        bind(start + Layout{sizesOf(view), view.getStrides()}.offsetOf(index)));
  }
  if (auto gather = dyn_cast<GatherOp>(op)) {
    Exprs source;
    for (auto [indices, size] :
         llvm::zip_equal(gather.getIndices(), sizesOf(gather.getInput())))
      source.push_back(positionAt(indices, index, max(size, 1)));
    return elementAt(gather.getInput(), source);
  }
  if (isa<BitcastOp>(op))
    return add(b.bitcast(valueAt(op->getOperand(0), index), dtype));
  assert((isa<ConvertOp, CloneOp>(op)) && "every other op has a buffer");
  if (dtypeOf(op->getOperand(0)) == dtype)
    return elementAt(op->getOperand(0), index);
  return convert(valueAt(op->getOperand(0), index), dtype);
}

/// Integer arithmetic on expressions, where it is exact and keeps them small.
static std::optional<Expr> arithmetic(Function function, const Expr &a,
                                      const Expr &b) {
  bool divides = b.isConstant() && provablyLess(0, b);
  switch (function) {
  case Function::Add:
    return a + b;
  case Function::Sub:
    return a - b;
  case Function::Neg:
    return -a;
  case Function::Abs:
    return max(a, -a);
  case Function::Maximum:
    return max(a, b);
  case Function::Minimum:
    return min(a, b);
  case Function::Mul:
    return a.isConstant() || b.isConstant() ? std::optional(a * b)
                                            : std::nullopt;
  case Function::Div:
    return divides && provablyLessEqual(0, a) ? std::optional(floorDiv(a, b))
                                              : std::nullopt;
  case Function::Remainder:
    return divides ? std::optional(mod(a, b)) : std::nullopt;
  default:
    return std::nullopt;
  }
}

/// An expression that is non-negative exactly when the comparison holds.
static std::optional<Expr> comparison(Function function, const Expr &a,
                                      const Expr &b) {
  if (function == Function::Ge || function == Function::Gt)
    return a - b - (function == Function::Gt);
  if (function == Function::Le || function == Function::Lt)
    return b - a - (function == Function::Lt);
  return std::nullopt;
}

/// Whether arithmetic on it can neither overflow nor grow without bound.
static bool isModest(const Expr &expr) {
  constexpr int64_t limit = int64_t{1} << 31;
  constexpr unsigned maxAtoms = 16;
  unsigned atoms = 0;
  expr.walk([&](const Atom &) { ++atoms; });
  // A position or a size, plus a few such, is bounded by memory.
  auto isSize = [](const Term &term) {
    const Atom &atom = term.factors.front();
    return term.factors.size() == 1 && std::abs(term.coefficient) == 1 &&
           atom.isVariable() && atom.lhs.range().min >= 0 &&
           atom.id < firstDataSymbol;
  };
  return atoms <= maxAtoms && (expr.range().isWithin({-limit, limit}) ||
                               (llvm::isInt<32>(expr.constantTerm()) &&
                                llvm::all_of(expr.terms(), isSize)));
}

Inliner::Element Inliner::elementwise(Operation *op, ArrayRef<Expr> index) {
  Function function = cast<ElementwiseOp>(op).getFunction();
  auto operand = [&](unsigned k) {
    return elementAt(op->getOperand(k), index);
  };
  if (function == Function::Where)
    return choose(
        materialize(operand(0)), [&] { return operand(1); },
        [&] { return operand(2); });

  auto operands = llvm::map_to_vector(llvm::seq(op->getNumOperands()), operand);
  const auto *first = std::get_if<Expr>(&operands.front());
  const auto *last = std::get_if<Expr>(&operands.back());
  if (first && last && isModest(*first) && isModest(*last)) {
    if (std::optional<Expr> result = arithmetic(function, *first, *last))
      return *result;
    if (std::optional<Expr> margin = comparison(function, *first, *last))
      return nonNegative(bind(*margin));
  }
  return apply(function, llvm::map_to_vector(operands, [&](const Element &e) {
                 return materialize(e);
               }));
}

Inliner::Element Inliner::choose(Value condition,
                                 function_ref<Element()> ifTrue,
                                 function_ref<Element()> ifFalse) {
  mlir::IntegerAttr always;
  if (matchPattern(condition, mlir::m_Constant(&always)))
    return always.getInt() != 0 ? ifTrue() : ifFalse();
  Value chosen = materialize(ifTrue());
  return apply(Function::Where, {condition, chosen, materialize(ifFalse())});
}

Inliner::Element Inliner::cat(Operation *op, ArrayRef<Expr> index) {
  uint64_t dim = cast<CatOp>(op).getDim();
  auto pieces = llvm::filter_to_vector(
      op->getOperands(), [](Value piece) { return !typeOf(piece).isEmpty(); });
  auto from = [&](auto &self, ArrayRef<Value> rest, Exprs at) -> Element {
    auto first = [&] { return elementAt(rest.front(), at); };
    if (rest.size() == 1)
      return first();
    Exprs later = at;
    later[dim] += -sizesOf(rest.front())[dim];
    return choose(nonNegative(bind(-later[dim] - 1)), first,
                  [&] { return self(self, rest.drop_front(), later); });
  };
  return from(from, pieces, Exprs(index));
}

Inliner::Element Inliner::pad(Operation *op, ArrayRef<Expr> index) {
  auto pad = cast<PadOp>(op);
  auto padding = [&] { return elementAt(pad.getValue(), {}); };
  if (typeOf(pad.getInput()).isEmpty())
    return padding();
  Exprs source, margins;
  for (auto [position, size, low, interior] : llvm::zip(
           index, sizesOf(pad.getInput()), pad.getLow(), pad.getInterior())) {
    Expr shifted = position - low, step = interior + 1;
    source.push_back(floorDiv(shifted, step));
    margins.append({shifted, (size - 1) * step - shifted, -mod(shifted, step)});
  }
  // A `where` for each margin lets each fold on its own when a loop is split.
  auto within = [&](auto &self, ArrayRef<Expr> rest) -> Element {
    rest = rest.drop_while([](auto &e) { return provablyLessEqual(0, e); });
    if (rest.empty())
      return elementAt(pad.getInput(), source);
    return choose(
        nonNegative(bind(rest.front())),
        [&] { return self(self, rest.drop_front()); }, padding);
  };
  return within(within, margins);
}
