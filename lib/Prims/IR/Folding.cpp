//===- Folding.cpp - Ops that equal an operand or a constant --------------===//
//
// A fold keeps every bit, so x + 0.0 and x * 0.0 stay. Folds treat tensors as
// values, which is sound only after functionalize.
//
//===----------------------------------------------------------------------===//

#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Ranges.h"

using namespace thunderc;
using namespace thunderc::prims;
using mlir::Attribute;
using mlir::FloatAttr;
using mlir::IntegerAttr;
using mlir::OpFoldResult;

static OpFoldResult replaceBy(Operation *op, Value value) {
  return value.getType() == op->getResult(0).getType() ? value : nullptr;
}

static bool equals(Attribute scalar, int64_t number) {
  if (auto real = dyn_cast_if_present<FloatAttr>(scalar))
    return real.getValueAsDouble() == static_cast<double>(number);
  auto integer = dyn_cast_if_present<IntegerAttr>(scalar);
  return integer && integer.getInt() == number;
}

OpFoldResult FullOp::fold(FoldAdaptor) { return getValue(); }

OpFoldResult IotaOp::fold(FoldAdaptor) {
  if (std::optional<int64_t> value = getMap().getIndices()[0].asConstant())
    return scalarAttr(*value, DType::I64, getContext());
  return {};
}

/// The arithmetic that f64 rounds correctly for every narrower float too.
template <typename Number>
static std::optional<Number> evaluate(Function function, Number a, Number b) {
  switch (function) {
  case Function::Add:
    return a + b;
  case Function::Sub:
    return a - b;
  case Function::Mul:
    return a * b;
  case Function::Neg:
    return -a;
  default:
    return std::nullopt;
  }
}

static std::optional<bool> compare(Function function, int64_t a, int64_t b) {
  const std::pair<Function, bool> outcomes[] = {
      {Function::Eq, a == b}, {Function::Ne, a != b}, {Function::Lt, a < b},
      {Function::Le, a <= b}, {Function::Gt, a > b},  {Function::Ge, a >= b}};
  for (auto [comparison, holds] : outcomes)
    if (comparison == function)
      return holds;
  return std::nullopt;
}

/// Folds what the bounds of integers decide. A clamped index then needs no
/// check.
static OpFoldResult foldByRange(ElementwiseOp op, int64_t number) {
  using enum Function;
  Function function = op.getFunction();
  if (!llvm::is_contained({Lt, Le, Gt, Ge, Maximum, Minimum}, function))
    return {};
  Value input = op.getInputs().front();
  Range range = rangeOf(input);
  if (function == Maximum || function == Minimum)
    return (function == Maximum ? range.min >= number : range.max <= number)
               ? replaceBy(op, input)
               : nullptr;
  bool holds = compare(function, range.min, number) == true;
  if (compare(function, range.max, number) != holds)
    return {};
  return scalarAttr(int64_t{holds}, DType::Bool, op.getContext());
}

OpFoldResult ElementwiseOp::fold(FoldAdaptor adaptor) {
  ArrayRef<Attribute> constants = adaptor.getInputs();
  Attribute first = constants.front(), last = constants.back();
  ValueRange inputs = getInputs();
  Function function = getFunction();
  DType dtype = dtypeOf(inputs.back());

  if (function == Function::Where) {
    if (first || inputs[1] == inputs[2])
      return replaceBy(*this, inputs[equals(first, 0) ? 2 : 1]);
    return {};
  }
  if (first && last && is(dtype, Floats)) {
    if (auto value =
            evaluate(function, cast<FloatAttr>(first).getValueAsDouble(),
                     cast<FloatAttr>(last).getValueAsDouble()))
      return scalarAttr(*value, dtype, getContext());
  } else if (first && last) {
    int64_t a = cast<IntegerAttr>(first).getInt();
    int64_t b = cast<IntegerAttr>(last).getInt();
    if (auto value = evaluate<uint64_t>(function, a, b))
      return scalarAttr(static_cast<int64_t>(*value), dtype, getContext());
    if (auto holds = compare(function, a, b); holds && dtype != DType::U64)
      return scalarAttr(int64_t{*holds}, DType::Bool, getContext());
  } else if (last && is(dtype, Integers) && dtype != DType::U64) {
    if (OpFoldResult folded =
            foldByRange(*this, cast<IntegerAttr>(last).getInt()))
      return folded;
  }
  if (function == Function::And && dtype == DType::Bool)
    for (unsigned k : {0, 1})
      if (equals(constants[k], 1))
        return constants[1 - k] ? OpFoldResult(constants[1 - k])
                                : replaceBy(*this, inputs[1 - k]);

  bool scales = function == Function::Mul || function == Function::Div;
  bool shifts = function == Function::Add || function == Function::Sub;
  if ((scales && equals(last, 1)) ||
      (shifts && is(dtype, Integers) && equals(last, 0)))
    return replaceBy(*this, inputs.front());
  if (function == Function::Mul && equals(first, 1))
    return replaceBy(*this, inputs.back());
  return {};
}

/// Whether converting there and back gives every value again.
static bool holdsAll(DType wide, DType narrow) {
  if (narrow == DType::Bool)
    return true;
  return info(wide).kind == info(narrow).kind &&
         info(wide).bytes > info(narrow).bytes;
}

OpFoldResult ConvertOp::fold(FoldAdaptor adaptor) {
  DType from = dtypeOf(getInput()), to = getType().getDtype();
  // Floats out of an integer's range are left to the target's instruction.
  if (auto real = dyn_cast_if_present<FloatAttr>(adaptor.getInput());
      real && is(to, Floats))
    return scalarAttr(real.getValueAsDouble(), to, getContext());
  if (auto integer = dyn_cast_if_present<IntegerAttr>(adaptor.getInput());
      integer && is(to, Ordered) && from != DType::U64)
    return scalarAttr(integer.getInt(), to, getContext());
  if (auto inner = getInput().getDefiningOp<ConvertOp>();
      inner && dtypeOf(inner.getInput()) == to && holdsAll(from, to))
    return replaceBy(*this, inner.getInput());
  return replaceBy(*this, getInput());
}

OpFoldResult BitcastOp::fold(FoldAdaptor) {
  return replaceBy(*this, getInput());
}

OpFoldResult CloneOp::fold(FoldAdaptor adaptor) {
  return adaptor.getInput() ? adaptor.getInput() : replaceBy(*this, getInput());
}

/// Folds a view of a constant, and a short chain of views that ends where it
/// began.
static OpFoldResult foldIndexing(IndexingOp op, Attribute constant) {
  constexpr int longestChain = 4;
  if (constant)
    return constant;
  Exprs axes = axesOf(sizesOf(op->getResult(0))), index = axes;
  IndexingOp view = op;
  for (int k = 0; view && k < longestChain; ++k) {
    Value source = view->getOperand(0);
    index = view.getSourceIndex(index);
    if (index == axes && replaceBy(op, source))
      return source;
    view = source.getDefiningOp<IndexingOp>();
  }
  return {};
}

#define FOLD_INDEXING(OP)                                                      \
  OpFoldResult OP::fold(FoldAdaptor adaptor) {                                 \
    return foldIndexing(*this, adaptor.getInput());                            \
  }
FOLD_INDEXING(BroadcastInDimOp)
FOLD_INDEXING(ReshapeOp)
FOLD_INDEXING(TransposeOp)
FOLD_INDEXING(SqueezeOp)
FOLD_INDEXING(SliceOp)
FOLD_INDEXING(ReindexOp)
FOLD_INDEXING(FlipOp)

/// The pieces of a split, all of them and in order, are the whole.
OpFoldResult CatOp::fold(FoldAdaptor) {
  if (getInputs().size() == 1)
    return replaceBy(*this, getInputs().front());
  Value whole;
  Exprs starts(getType().getRank());
  for (Value input : getInputs()) {
    auto piece = input.getDefiningOp<SliceOp>();
    if (!piece || (whole && piece.getInput() != whole) ||
        piece.getStarts() != ArrayRef(starts) ||
        llvm::any_of(piece.getSteps(), [](auto &step) { return step != 1; }))
      return {};
    whole = piece.getInput();
    starts[getDim()] = piece.getEnds()[getDim()];
  }
  return replaceBy(*this, whole);
}

OpFoldResult PadOp::fold(FoldAdaptor) {
  for (ArrayRef<Expr> amounts : {getLow(), getHigh(), getInterior()})
    if (llvm::any_of(amounts, [](auto &amount) { return amount != 0; }))
      return {};
  return replaceBy(*this, getInput());
}

OpFoldResult ScatterOp::fold(FoldAdaptor) {
  return typeOf(getUpdates()).isEmpty() ? replaceBy(*this, getBase()) : nullptr;
}

OpFoldResult ReduceOp::fold(FoldAdaptor adaptor) {
  DType dtype = getType().getDtype();
  if (typeOf(getInput()).isEmpty() && is(dtype, Ordered))
    return identityOf(getCombiner(), dtype, getContext());
  if (getCombiner() == Combiner::Max || getCombiner() == Combiner::Min)
    return adaptor.getInput();
  return {};
}

OpFoldResult DotOp::fold(FoldAdaptor) {
  DType dtype = getType().getDtype();
  if (typeOf(getLhs()).isEmpty() && is(dtype, Ordered))
    return identityOf(Combiner::Sum, dtype, getContext());
  return {};
}
