//===- Control.cpp - Loops and branches of the prims dialect --------------===//

#include "thunderc/Prims/Control.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"

using namespace thunderc;
using namespace thunderc::prims;
using mlir::LogicalResult;
using mlir::Type;
using mlir::TypeRange;

#define GET_OP_CLASSES
#include "thunderc/Prims/Control.cpp.inc"

static bool match(ValueRange actual, ValueRange expected) {
  return llvm::equal(
      actual.getTypes(), expected.getTypes(), [](Type a, Type b) {
        return isa<TensorType>(a) && cast<TensorType>(a).withoutStrides() ==
                                         cast<TensorType>(b).withoutStrides();
      });
}

static bool yields(mlir::Region &region, ValueRange models) {
  return isa<YieldOp>(yieldOf(region)) &&
         match(yieldOf(region)->getOperands(), models);
}

static LogicalResult verifyPredicate(Operation *op) {
  Value predicate = op->getOperands().back();
  if (dtypeOf(predicate) != DType::Bool || !sizesOf(predicate).empty())
    return op->emitOpError("needs a 0-d bool as its predicate");
  return mlir::success();
}

LogicalResult WhileOp::verifyRegions() {
  if (!match(getResults(), getInits()) ||
      !match(getBody()->getArguments(), getInits()) ||
      !yields(getRegion(), getOperands()))
    return emitOpError("has carries that do not match");
  if (getCount() && getCount()->size() != 1)
    return emitOpError("needs one count");
  return verifyPredicate(*this);
}

LogicalResult IfOp::verifyRegions() {
  if (!yields(getThenRegion(), getResults()) ||
      !yields(getElseRegion(), getResults()))
    return emitOpError("has a branch that does not yield its results");
  return verifyPredicate(*this);
}

bool prims::isArgument(Value value) {
  return isa<mlir::BlockArgument>(value) &&
         isa<mlir::func::FuncOp>(value.getParentBlock()->getParentOp());
}

std::optional<bool> prims::constantOf(Value predicate) {
  mlir::IntegerAttr holds;
  if (matchPattern(predicate, mlir::m_Constant(&holds)))
    return holds.getInt() != 0;
  return std::nullopt;
}

SmallVector<Value, 2> prims::sourcesOf(Operation *op, unsigned k) {
  SmallVector<Value, 2> sources;
  if (isa<WhileOp>(op))
    sources.push_back(op->getOperand(k));
  for (mlir::Region &region : op->getRegions())
    sources.push_back(yieldOf(region)->getOperand(k));
  return sources;
}

/// Moves the regions to a new op, whose first results stand for `kept`.
static Operation *rebuild(Operation *op, ValueRange kept, TypeRange added) {
  auto types = llvm::to_vector(kept.getTypes());
  llvm::append_range(types, added);
  Operation *copy = mlir::OpBuilder(op).insert(
      Operation::create(op->getLoc(), op->getName(), types, op->getOperands(),
                        op->getDiscardableAttrDictionary(),
                        op->getPropertiesStorage(), {}, op->getNumRegions()));
  for (auto [to, from] : llvm::zip_equal(copy->getRegions(), op->getRegions()))
    to.takeBody(from);
  for (auto [old, result] : llvm::zip_first(kept, copy->getResults()))
    old.replaceAllUsesWith(result);
  op->erase();
  return copy;
}

Operation *prims::addResults(Operation *op, ValueRange models) {
  if (auto loop = dyn_cast<WhileOp>(op)) {
    loop.getInitsMutable().append(models);
    for (Value model : models)
      loop.getBody()->addArgument(model.getType(), op->getLoc());
  }
  return rebuild(op, op->getResults(), models.getTypes());
}

Operation *prims::dropResults(Operation *op, const llvm::BitVector &dropped) {
  if (auto loop = dyn_cast<WhileOp>(op)) {
    llvm::BitVector operands = dropped;
    operands.push_back(false);
    op->eraseOperands(operands);
    loop.getBody()->eraseArguments(dropped);
  }
  SmallVector<Value> kept;
  for (mlir::OpResult result : op->getResults())
    if (!dropped[result.getResultNumber()])
      kept.push_back(result);
  return rebuild(op, kept, {});
}
