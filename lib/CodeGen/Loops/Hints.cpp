//===- Hints.cpp - What a nest shows about its values ---------------------===//

#include "Loops/Hints.h"

#include "thunderc/Kernel/Ops.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using kernel::ReduceOp;
using prims::dtypeOf;

/// The operands, if the value is this function of them.
static ValueRange operandsOf(Function function, Value value) {
  auto op = value.getDefiningOp<prims::ElementwiseOp>();
  return op && op.getFunction() == function ? ValueRange(op->getOperands())
                                            : ValueRange();
}

static std::optional<double> numberIn(Value value) {
  auto full = value.getDefiningOp<prims::FullOp>();
  auto number = full ? dyn_cast<mlir::FloatAttr>(full.getValue()) : nullptr;
  return number ? std::optional(number.getValueAsDouble()) : std::nullopt;
}

/// Whether `top` is a maximum over values that include `x`, so that x - top is
/// never positive.
static bool covers(Value top, Value x, int depth = 0) {
  constexpr int maxDepth = 4;
  if (top == x || depth > maxDepth)
    return top == x;
  if (auto reduce = top.getDefiningOp<ReduceOp>())
    return reduce.getCombiner() == Combiner::Max &&
           covers(reduce.getValue(), x, depth + 1);
  return llvm::any_of(operandsOf(Function::Maximum, top),
                      [&](Value part) { return covers(part, x, depth + 1); });
}

/// 1 if a float is never below zero, -1 if it is never above, and otherwise 0.
static int signOf(Value value, const llvm::DenseMap<Value, int> &signs) {
  if (std::optional<double> number = numberIn(value))
    return *number < 0 ? -1 : 1;
  Operation *op = value.getDefiningOp();
  auto sign = [&](unsigned k) { return signs.lookup(op->getOperand(k)); };
  if (isa<prims::ConvertOp>(op))
    return sign(0);
  auto elementwise = dyn_cast<prims::ElementwiseOp>(op);
  if (!elementwise)
    return 0;
  switch (elementwise.getFunction()) {
  case Function::Abs:
    return 1;
  case Function::Neg:
    return -sign(0);
  case Function::Mul:
    return op->getOperand(0) == op->getOperand(1) ? 1 : sign(0) * sign(1);
  case Function::Sub:
    return covers(op->getOperand(1), op->getOperand(0)) ? -1 : 0;
  default:
    return 0;
  }
}

static bool isByte(Value value) {
  auto cast = value.getDefiningOp<prims::ConvertOp>();
  return cast && dtypeOf(cast.getInput()) == DType::U8;
}

static bool isAddedToOne(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    return user->getNumResults() == 1 &&
           llvm::any_of(operandsOf(Function::Add, user->getResult(0)),
                        [](Value term) { return numberIn(term) == 1; });
  });
}

/// Whether any NaN that an op gives is an operand's, or the processor's own.
static bool passesNansOn(Operation *op) {
  using enum Function;
  if (auto elementwise = dyn_cast<prims::ElementwiseOp>(op))
    return llvm::is_contained({Abs, Neg, Reciprocal, Sqrt, Rsqrt, Exp, Tanh,
                               Erf, Add, Sub, Mul, Div, Maximum, Minimum, Where,
                               Fma},
                              elementwise.getFunction());
  return isa<prims::ConvertOp, ReduceOp>(op);
}

llvm::DenseMap<Operation *, Hints> codegen::findHints(mlir::Block &body) {
  llvm::DenseMap<Operation *, Hints> hints;
  llvm::DenseMap<Value, int> signs;
  auto hasShortNans = [&](Value value) {
    if (std::optional<double> number = numberIn(value))
      return !std::isnan(*number);
    return !is(dtypeOf(value), Floats) || dtypeOf(value) == DType::BF16 ||
           (dtypeOf(value) == DType::F32 &&
            hints.lookup(value.getDefiningOp()).hasShortNans);
  };
  for (Operation &op : body) {
    if (op.getNumResults() != 1 || !is(dtypeOf(op.getResult(0)), Floats))
      continue;
    int sign = signOf(op.getResult(0), signs);
    signs[op.getResult(0)] = sign;
    Hints own{.isNotPositive = op.getNumOperands() == 1 &&
                               signs.lookup(op.getOperand(0)) < 0,
              .isByte = op.getNumOperands() != 0 && isByte(op.getOperand(0)),
              .isAddedToOne = isAddedToOne(op.getResult(0)),
              .hasShortNans = passesNansOn(&op) &&
                              llvm::all_of(op.getOperands(), hasShortNans)};
    hints[&op] = own;
  }
  return hints;
}
