//===- SplitComplex.cpp - Each complex tensor becomes two real ones -------===//

#include "Transforms/SplitComplex.h"

#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Weights.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

namespace thunderc::prims {
#define GEN_PASS_DEF_SPLITCOMPLEX
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace mlir;

namespace thunderc::prims {
namespace split {
namespace {

bool isComplex(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor && is(tensor.getDtype(), Complexes);
}

Exprs appended(ArrayRef<Expr> list, const Expr &last) {
  Exprs result(list);
  result.push_back(last);
  return result;
}

Exprs interleavedStrides(ArrayRef<Expr> strides) {
  return appended(
      llvm::map_to_vector(strides, [](const Expr &step) { return step * 2; }),
      1);
}

/// The same memory as real numbers, with the parts along a last dimension.
Type interleavedType(Type type) {
  if (!isComplex(type))
    return type;
  auto complex = cast<TensorType>(type);
  TensorType real = complex.withDtype(realType(complex.getDtype()))
                        .withSizes(appended(complex.getSizes(), 2));
  return complex.hasStrides()
             ? real.withStrides(interleavedStrides(complex.getStrides()))
             : real;
}

class Splitter {
public:
  explicit Splitter(func::FuncOp function)
      : function(function), builder(function) {}

  LogicalResult run();

private:
  Complex partsOf(Value value);
  Complex deinterleave(Value interleaved);
  Value interleave(Value value);
  Complex partByPart(Operation *op);

  void interleaveCarried(Operation *op);
  LogicalResult rewrite(Operation *op);
  void rewrite(ElementwiseOp op);
  void rewrite(ConvertOp op);
  void rewrite(DotOp op);
  void rewrite(AsStridedOp op);

  Real real(Value value) { return {&builder, value}; }
  void replace(Operation *op, Complex z) { parts[op->getResult(0)] = z; }
  void replace(Operation *op, Value x) {
    op->getResult(0).replaceAllUsesWith(x);
  }

  func::FuncOp function;
  Builder builder;
  DenseMap<Value, Complex> parts;
  /// The real argument, carry or result of a region that takes the place of
  /// each complex one.
  DenseMap<Value, Value> arguments;
};

Complex Splitter::deinterleave(Value interleaved) {
  ArrayRef<Expr> sizes = sizesOf(interleaved).drop_back();
  auto part = [&](int64_t index) {
    return real(
        builder.reindex(interleaved, sizes, appended(axesOf(sizes), index)));
  };
  return {part(0), part(1)};
}

/// An argument is split at each use, since a commit may have come between.
Complex Splitter::partsOf(Value value) {
  if (Value argument = arguments.lookup(value))
    return deinterleave(argument);
  return parts.at(value);
}

Value Splitter::interleave(Value value) {
  if (!isComplex(value.getType()))
    return value;
  if (Value argument = arguments.lookup(value))
    return argument;
  auto [re, im] = partsOf(value);
  Exprs column = appended(sizesOf(value), 1);
  Value joined =
      builder.cat({builder.reshape(re, column), builder.reshape(im, column)},
                  typeOf(value).getRank());
  joined.setType(interleavedType(value.getType()));
  return joined;
}

/// A copy of `op` in which `realOf` stands for each complex operand.
Value cloneAsReal(Builder &builder, Operation *op,
                  function_ref<Real(Value)> realOf) {
  IRMapping operands;
  TensorType type = typeOf(op->getResult(0));
  for (Value operand : op->getOperands())
    if (isComplex(operand.getType())) {
      Value part = realOf(operand);
      operands.map(operand, part);
      type = type.withDtype(dtypeOf(part));
    }
  Value result = builder.OpBuilder::clone(*op, operands)->getResult(0);
  result.setType(type);
  return result;
}

/// Rewrites an op that moves elements, and perhaps adds them.
Complex Splitter::partByPart(Operation *op) {
  auto each = [&](Real Complex::*part) {
    return real(cloneAsReal(
        builder, op, [&](Value operand) { return partsOf(operand).*part; }));
  };
  return {each(&Complex::re), each(&Complex::im)};
}

void Splitter::rewrite(ElementwiseOp op) {
  ValueRange inputs = op.getInputs();
  if (op.getFunction() == Function::Complex)
    return replace(op, Complex{real(inputs[0]), real(inputs[1])});
  if (op.getFunction() == Function::Where)
    return replace(op, partByPart(op));
  auto operands =
      llvm::map_to_vector(inputs, [&](Value input) { return partsOf(input); });
  if (isComplex(op.getType()))
    return replace(op, applyToComplex(op.getFunction(), operands));
  replace(op, applyToReal(op.getFunction(), operands));
}

void Splitter::rewrite(ConvertOp op) {
  DType to = op.getType().getDtype();
  if (!isComplex(op.getInput().getType())) {
    Real re = real(op.getInput()).to(realType(to));
    return replace(op, Complex{re, re.like(0)});
  }
  Complex z = partsOf(op.getInput());
  if (is(to, Complexes))
    return replace(op, z.to(realType(to)));
  replace(op, to == DType::Bool ? z.re.to(to) | z.im.to(to) : z.re.to(to));
}

void Splitter::rewrite(DotOp op) {
  Complex a = partsOf(op.getLhs());
  Complex b = partsOf(op.getRhs());
  auto dot = [&](Value lhs, Value rhs) {
    return real(builder.dot(lhs, rhs, op.getDims(), op.getKind()));
  };
  replace(op, Complex{dot(a.re, b.re) - dot(a.im, b.im),
                      dot(a.re, b.im) + dot(a.im, b.re)});
}

void Splitter::rewrite(AsStridedOp op) {
  std::optional<Expr> offset;
  if (op.getOffset())
    offset = op.getOffset()->front() * 2;
  replace(op, deinterleave(builder.asStrided(
                  interleave(op.getInput()), appended(sizesOf(op), 2),
                  interleavedStrides(op.getStrides()), offset)));
}

/// Makes an op's carries and results real. Until its users are rewritten, they
/// see a complex clone of each.
void Splitter::interleaveCarried(Operation *op) {
  auto change = [&](Value value) {
    Type complex = value.getType();
    if (!isComplex(complex))
      return;
    builder.setInsertionPointAfterValue(value);
    auto stand = CloneOp::create(builder, complex, value);
    value.replaceAllUsesExcept(stand, stand);
    value.setType(interleavedType(complex));
    arguments[stand] = value;
  };
  llvm::for_each(op->getResults(), change);
  llvm::for_each(op->getRegion(0).getArguments(), change);
}

LogicalResult Splitter::rewrite(Operation *op) {
  if (op->getNumResults() == 1 && arguments.contains(op->getResult(0)))
    return success();
  if (isa<LayoutOp, EmptyStridedOp, CopyOp>(op))
    return emitError(op->getLoc(), "split-complex has to follow functionalize");
  if (auto combiner = op->getAttrOfType<CombinerAttr>("combiner");
      combiner && combiner.getValue() == Combiner::Prod)
    return emitError(op->getLoc(),
                     "combining complex numbers by multiplication "
                     "is not supported here");
  builder.setInsertionPoint(op);
  builder.setLoc(op->getLoc());
  TypeSwitch<Operation *>(op)
      .Case<ElementwiseOp, ConvertOp, DotOp, AsStridedOp>(
          [&](auto known) { rewrite(known); })
      .Case([&](WeightOp weight) {
        replace(op, deinterleave(WeightOp::create(
                        builder, interleavedType(weight.getType()),
                        weight.getName(), weight.getDeclared(), nullptr)));
      })
      .Case<WhileOp, YieldOp>([&](auto) {
        for (OpOperand &operand : op->getOpOperands())
          operand.set(interleave(operand.get()));
      })
      .Case<CommitOp, func::ReturnOp>([&](auto) {
        auto operands = llvm::map_to_vector(
            op->getOperands(), [&](Value value) { return interleave(value); });
        builder.OpBuilder::clone(*op)->setOperands(operands);
      })
      .Default([&](auto) { replace(op, partByPart(op)); });
  return success();
}

LogicalResult Splitter::run() {
  Block &body = function.front();
  for (BlockArgument old : llvm::to_vector(body.getArguments()))
    if (isComplex(old.getType()))
      arguments[old] = body.insertArgument(
          old.getArgNumber(), interleavedType(old.getType()), old.getLoc());

  SmallVector<Operation *> controls, complexOps;
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isControl(op))
      controls.push_back(op);
  });
  for (Operation *op : controls)
    interleaveCarried(op);
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (llvm::any_of(op->getOperandTypes(), isComplex) ||
        llvm::any_of(op->getResultTypes(), isComplex))
      complexOps.push_back(op);
  });
  if (complexOps.empty() && arguments.empty())
    return success();

  for (Operation *op : complexOps)
    if (failed(rewrite(op)))
      return failure();
  for (Operation *op : llvm::reverse(complexOps))
    if (!isa<WhileOp, YieldOp>(op))
      op->erase();
  body.eraseArguments([&](Value old) { return arguments.contains(old); });
  function.setType(builder.getFunctionType(
      body.getArgumentTypes(), body.getTerminator()->getOperandTypes()));
  return success();
}

} // namespace
} // namespace split

namespace {
struct SplitComplex : impl::SplitComplexBase<SplitComplex> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && failed(split::Splitter(function).run()))
        return signalPassFailure();
  }
};
} // namespace
} // namespace thunderc::prims
