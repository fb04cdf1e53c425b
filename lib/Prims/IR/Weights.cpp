//===- Weights.cpp - Tensors known at compile time ------------------------===//

#include "thunderc/Prims/Weights.h"

using namespace thunderc;
using namespace thunderc::prims;
using mlir::WalkResult;

#define GET_OP_CLASSES
#include "thunderc/Prims/Weights.cpp.inc"

mlir::LogicalResult WeightOp::verify() {
  auto declared = cast<TensorType>(getDeclared());
  auto bytesOf = [](TensorType type) {
    return type.getNumElements() * info(type.getDtype()).bytes;
  };
  if (!declared.hasStrides() || !bytesOf(declared).isConstant() ||
      bytesOf(declared) != bytesOf(getType()))
    return emitOpError("needs a declared type of its own size, with strides");
  if (getRange() && getRange()->size() != 2)
    return emitOpError("needs a range of two numbers");
  return mlir::success();
}

static bool anySymbol(ArrayRef<Expr> exprs) {
  bool found = false;
  for (const Expr &expr : exprs)
    expr.walk(
        [&](const Atom &atom) { found |= atom.kind == AtomKind::Symbol; });
  return found;
}

bool prims::namesSymbols(Operation *op) {
  bool found = false;
  op->walk([&](Operation *inner) {
    for (mlir::Type type : inner->getResultTypes())
      if (auto tensor = dyn_cast<TensorType>(type))
        found |= anySymbol(tensor.getSizes());
    inner->getAttrDictionary().walk(
        [&](ExprsAttr exprs) { found |= anySymbol(exprs.getValue()); },
        [&](IndexMapAttr map) {
          found |= anySymbol(map.getSizes()) || anySymbol(map.getIndices());
        });
  });
  return found;
}

llvm::DenseSet<Value> prims::findConstants(Operation *root) {
  llvm::DenseSet<Value> constants;
  if (!root->walk([](WeightOp) { return WalkResult::interrupt(); })
           .wasInterrupted())
    return constants;
  root->walk([&](Operation *op) {
    if (op->getNumResults() != 0 && op->getNumRegions() == 0 &&
        llvm::all_of(
            op->getOperands(),
            [&](Value operand) { return constants.contains(operand); }) &&
        mlir::isPure(op) && !namesSymbols(op))
      constants.insert_range(op->getResults());
  });
  return constants;
}
