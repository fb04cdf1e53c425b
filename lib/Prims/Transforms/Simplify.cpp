//===- Simplify.cpp - Folding, common subexpressions and dead code --------===//

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Signature.h"
#include "thunderc/Prims/UniqueOps.h"

#include "mlir/IR/Matchers.h"

namespace thunderc::prims {
#define GEN_PASS_DEF_SIMPLIFY
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace thunderc;
using namespace thunderc::prims;

/// Returns what replaces the op, or null.
static Value fold(Operation *op, UniqueOps &seen) {
  SmallVector<mlir::OpFoldResult, 1> folded;
  if (isa<FullOp>(op) || failed(op->fold(folded)) || folded.empty())
    return {};
  if (auto value = dyn_cast<Value>(folded.front()))
    return value;
  Builder b(op);
  return seen
      .insert(FullOp::create(b, op->getResult(0).getType(),
                             cast<mlir::Attribute>(folded.front())))
      ->getResult(0);
}

static bool alwaysPasses(Operation *op) {
  auto check = dyn_cast<CheckOp>(op);
  mlir::IntegerAttr holds;
  return check && matchPattern(check.getHolds(), mlir::m_Constant(&holds)) &&
         holds.getInt() != 0;
}

static void simplify(mlir::func::FuncOp function) {
  // The signature has the arguments' strides.
  for (Value argument : function.getArguments())
    argument.setType(typeOf(argument).withoutStrides());
  UniqueOps seen;
  for (Operation &op :
       llvm::make_early_inc_range(function.front().without_terminator())) {
    for (Value result : op.getResults())
      result.setType(typeOf(result).withoutStrides());
    if (alwaysPasses(&op)) {
      op.erase();
    } else if (Value folded = fold(&op, seen)) {
      op.getResult(0).replaceAllUsesWith(folded);
      op.erase();
    } else {
      seen.insert(&op);
    }
  }
  eraseDeadOps(function.front());
  updateType(function);
}

namespace {
struct Simplify : impl::SimplifyBase<Simplify> {
  void runOnOperation() override {
    // In the aliased program, equal ops on either side of a commit differ.
    for (auto function : getOperation().getOps<mlir::func::FuncOp>())
      if (function.getName() != aliasedFunctionName)
        simplify(function);
  }
};
} // namespace
