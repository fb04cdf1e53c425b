//===- Numbers.cpp - Python numbers as sizes ------------------------------===//
//
// A number is a 0-d tensor. When it is used as a size, the ops that computed it
// are read back as an expression, as far as that is exact.
//
//===----------------------------------------------------------------------===//

#include "Values/Sizes/Scope.h"

#include "thunderc/Prims/Limits.h"
#include "thunderc/Prims/Ops.h"

#include <cmath>

namespace thunderc::importer {
namespace {

/// Sizes pass through floats in `int(n * 0.5)` and `ceil(n / 3)`.
struct Ratio {
  Expr top;
  int64_t bottom = 1;
  /// Whether the float is this very number, and not just the nearest.
  bool isExact() const { return llvm::isPowerOf2_64(bottom); }
};
using MaybeRatio = std::optional<Ratio>;

class Reader {
public:
  /// What it may make a symbol for. Each includes those before it.
  enum Reach : uint8_t { Sizes, Ints, Data };

  explicit Reader(Reach reach) : reach(reach) {}

  MaybeRatio read(mlir::Value value);
  Expr bind(mlir::Value value);

private:
  MaybeRatio readNumber(mlir::Value value);
  MaybeRatio readElementwise(prims::ElementwiseOp op);

  SizeScope &scope = SizeScope::current();
  Reach reach;
  /// Numbers share operands, so a short program can be a vast tree.
  int steps = 200;
};

constexpr int64_t largestBottom = 1 << 16;

} // namespace

Expr Reader::bind(mlir::Value value) {
  SizeScope::Attempt &attempt = scope.attempt;
  Expr symbol = scope.addDataSymbol(attempt.asserted.lookup(value));
  // There it serves every later use, inside this region or not.
  mlir::OpBuilder b(value.getContext());
  b.setInsertionPointAfterValue(value);
  prims::BindOp::create(b, builder().getLoc(), value, ArrayRef(symbol));
  return attempt.sizes[value] = symbol;
}

static MaybeRatio readConstant(mlir::Attribute attr) {
  if (auto integer = llvm::dyn_cast<mlir::IntegerAttr>(attr))
    return Ratio{integer.getInt()};
  double value = llvm::cast<mlir::FloatAttr>(attr).getValueAsDouble();
  for (int64_t bottom = 1; bottom <= largestBottom; bottom *= 2, value *= 2)
    if (value == std::trunc(value) && std::abs(value) <= largestBottom)
      return Ratio{static_cast<int64_t>(value), bottom};
  return std::nullopt;
}

MaybeRatio Reader::readElementwise(prims::ElementwiseOp op) {
  MaybeRatio a = read(op.getInputs().front());
  MaybeRatio b = op.getInputs().size() == 2 && a ? read(op.getInputs()[1]) : a;
  if (!b || op.getInputs().size() > 2)
    return std::nullopt;
  Function function = op.getFunction();
  if (function == Function::Floor || function == Function::Ceil)
    return Ratio{
        (function == Function::Floor ? floorDiv : ceilDiv)(a->top, a->bottom)};
  if (function == Function::Round) {
    // The second term stays behind at the ties above an even number.
    Expr raised = 2 * a->top + a->bottom;
    return Ratio{a->bottom == 1
                     ? a->top
                     : floorDiv(raised, 4 * a->bottom) +
                           floorDiv(raised + 2 * a->bottom - 1, 4 * a->bottom)};
  }
  int64_t both = a->bottom * b->bottom;
  if (!a->isExact() || !b->isExact() || both > largestBottom ||
      a->top.terms().size() * b->top.terms().size() > 64)
    return std::nullopt;
  Expr x = a->top * b->bottom, y = b->top * a->bottom;
  switch (function) {
  case Function::Add:
    return Ratio{x + y, both};
  case Function::Sub:
    return Ratio{x - y, both};
  case Function::Mul:
    return Ratio{a->top * b->top, both};
  case Function::Neg:
    return Ratio{-a->top, a->bottom};
  case Function::Maximum:
    return Ratio{max(x, y), both};
  case Function::Minimum:
    return Ratio{min(x, y), both};
  case Function::Div:
    if (prims::dtypeOf(op) == DType::F64 && y.isConstant() &&
        provablyIndexes(y - 1, largestBottom))
      return Ratio{x, y.constantTerm()};
    [[fallthrough]];
  default:
    return std::nullopt;
  }
}

/// `value` is what `item` gave.
MaybeRatio Reader::readNumber(mlir::Value value) {
  SizeScope::Attempt &attempt = scope.attempt;
  if (auto found = attempt.arguments.find(value);
      found != attempt.arguments.end()) {
    if (reach < Ints)
      return std::nullopt;
    auto [name, slot] = found->second;
    Expr symbol = scope.symbol(name, {});
    attempt.given.push_back(symbol);
    attempt.places.emplace_back();
    return Ratio{attempt.sizes[value] = attempt.sizeOfSlot[slot] = symbol};
  }
  if (MaybeRatio ratio = read(value.getDefiningOp()->getOperand(0)))
    return ratio;
  if (reach == Data && prims::dtypeOf(value) == DType::I64)
    return Ratio{bind(value)};
  return std::nullopt;
}

MaybeRatio Reader::read(mlir::Value value) {
  DType dtype = prims::dtypeOf(value);
  if (--steps < 0 || (dtype != DType::I64 && dtype != DType::F64) ||
      !prims::sizesOf(value).empty())
    return std::nullopt;
  if (auto found = scope.attempt.sizes.find(value);
      found != scope.attempt.sizes.end())
    return reach == Data || !dependsOnData(found->second)
               ? MaybeRatio({found->second})
               : std::nullopt;
  if (scope.attempt.numbers.contains(value))
    return readNumber(value);
  if (auto iota = value.getDefiningOp<prims::IotaOp>()) {
    // A formula that no tensor could have grows no further. It stays a number.
    const Expr &formula = iota.getMap().getIndices().front();
    return formula.countAtoms() <= limits::sizeTerms ? MaybeRatio({formula})
                                                     : std::nullopt;
  }
  if (auto full = value.getDefiningOp<prims::FullOp>())
    return readConstant(full.getValue());
  if (auto op = value.getDefiningOp<prims::ElementwiseOp>())
    return readElementwise(op);
  auto convert = value.getDefiningOp<prims::ConvertOp>();
  MaybeRatio ratio = convert ? read(convert.getInput()) : std::nullopt;
  if (!ratio || dtype == DType::F64)
    return ratio;
  if (ratio->bottom == 1 || provablyLessEqual(0, ratio->top))
    return Ratio{floorDiv(ratio->top, ratio->bottom)};
  return std::nullopt;
}

void noteNumber(mlir::Value number) {
  SizeScope::current().attempt.numbers.insert(number);
}

std::optional<Expr> knownSize(const Tensor &number) {
  if (!number.isNumber() || !number.is(Integers))
    return std::nullopt;
  if (std::optional<Number> constant = number.constant())
    return std::get<int64_t>(*constant);
  MaybeRatio ratio = Reader(Reader::Ints).read(number);
  return ratio ? std::optional(ratio->top) : std::nullopt;
}

bool isOfSizes(const Tensor &number) {
  return number.is(Integers) && Reader(Reader::Sizes).read(number).has_value();
}

Expr sizeOf(const Tensor &number) {
  Reader reader(Reader::Data);
  MaybeRatio ratio = reader.read(number);
  return ratio ? ratio->top : reader.bind(number);
}

Expr sizeFromData(const Tensor &count, Range range) {
  if (range.min == range.max)
    return range.min;
  Tensor number = count.item();
  SizeScope::current().attempt.asserted[number] = range;
  return sizeOf(number);
}

bool assertOnSizes(const Tensor &condition, StringRef message) {
  SizeScope &scope = SizeScope::current();
  auto op = condition.isNumber() && !condition.constant()
                ? condition.value().getDefiningOp<prims::ElementwiseOp>()
                : nullptr;
  if (!op || op.getInputs().size() != 2 ||
      prims::dtypeOf(op.getInputs()[0]) != DType::I64)
    return false;
  // The values of `a - b` for which it holds.
  Function function = op.getFunction();
  Range allowed;
  if (function == Function::Ge || function == Function::Gt ||
      function == Function::Eq)
    allowed.min = function == Function::Gt;
  if (function == Function::Le || function == Function::Lt ||
      function == Function::Eq)
    allowed.max = -(function == Function::Lt);
  mlir::Value left = op.getInputs()[0];
  MaybeRatio a = Reader(Reader::Sizes).read(left),
             b = Reader(Reader::Sizes).read(op.getInputs()[1]);
  if (!b || !llvm::isInt<48>(b->top.constantTerm()) ||
      (allowed == Range() && function != Function::Ne))
    return false;

  if (a && function == Function::Ge &&
      llvm::is_contained(scope.attempt.unfounded, a->top - b->top))
    return true;
  if (a && scope.isOfEveryCall(a->top - b->top)) {
    Expr difference = a->top - b->top;
    auto add = [&](const Expr &margin) {
      if (!provablyLessEqual(0, margin))
        scope.attempt.table.requirements.push_back(
            {margin, message.str(), SizeTable::Requirement::Assertion});
    };
    if (allowed.min != Range::lowest)
      add(difference - allowed.min);
    if (allowed.max != Range::highest)
      add(allowed.max - difference);
    if (function == Function::Ne)
      add(max(difference, -difference) - 1);
    return true;
  }
  // The assertion stays, and bounds the symbol that the number may get later.
  if (!a && left.getParentBlock() == builder().getBlock()) {
    Range implied = (b->top + Expr::symbol(0, allowed)).range();
    Range &range = scope.attempt.asserted[left];
    Range both{std::max(range.min, implied.min),
               std::min(range.max, implied.max)};
    range = both.min <= both.max ? both : range;
  }
  return false;
}

/// An expression that is at least 0 just where the bool is true.
static std::optional<Expr> marginOf(mlir::Value condition, Reader &reader) {
  auto op = condition.getDefiningOp<prims::ElementwiseOp>();
  if (!op || op.getInputs().size() != 2)
    return std::nullopt;
  Function function = op.getFunction();
  if (function == Function::And || function == Function::Or) {
    std::optional<Expr> a = marginOf(op.getInputs()[0], reader),
                        b = a ? marginOf(op.getInputs()[1], reader) : a;
    if (!b)
      return std::nullopt;
    return function == Function::And ? min(*a, *b) : max(*a, *b);
  }
  MaybeRatio a = reader.read(op.getInputs()[0]),
             b = reader.read(op.getInputs()[1]);
  auto isPlain = [](const MaybeRatio &ratio) {
    return ratio && ratio->isExact() &&
           llvm::isInt<40>(ratio->top.constantTerm());
  };
  if (!isPlain(a) || !isPlain(b))
    return std::nullopt;
  Expr excess = a->top * b->bottom - b->top * a->bottom;
  switch (function) {
  case Function::Ge:
    return excess;
  case Function::Gt:
    return excess - 1;
  case Function::Le:
    return -excess;
  case Function::Lt:
    return -excess - 1;
  case Function::Eq:
    return min(excess, -excess);
  case Function::Ne:
    return max(excess, -excess) - 1;
  default:
    return std::nullopt;
  }
}

bool guardSizes(const Tensor &condition, StringRef message) {
  SizeScope &scope = SizeScope::current();
  Reader reader(Reader::Sizes);
  std::optional<Expr> margin = marginOf(condition, reader);
  if (!margin || !scope.isOfEveryCall(*margin))
    return false;
  require(!provablyLess(*margin, 0), "{0}, which no call can have", message);
  if (!provablyLessEqual(0, *margin))
    scope.attempt.table.requirements.push_back(
        {*margin, message.str(), SizeTable::Requirement::Guard});
  return true;
}

} // namespace thunderc::importer
