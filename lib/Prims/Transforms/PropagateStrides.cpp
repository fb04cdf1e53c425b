//===- PropagateStrides.cpp - Eager's strides for every tensor ------------===//

#include "Transforms/StrideRules.h"

#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"

namespace thunderc::prims {
#define GEN_PASS_DEF_PROPAGATESTRIDES
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace thunderc;
using namespace thunderc::prims;

static mlir::LogicalResult propagate(Operation *op) {
  std::optional<Exprs> strides = stridesAsView(op);
  if (auto view = dyn_cast<ReshapeOp>(op);
      view && !strides && view.getKind() == ReshapeKind::View)
    return mlir::emitError(op->getLoc())
           << "view size " << str(view.getType().getSizes())
           << " is not compatible with the input's size "
           << str(sizesOf(view.getInput())) << " and stride "
           << str(stridesOf(view.getInput())) << "; use reshape instead";
  if (!strides)
    strides = stridesByRule(op);
  for (Value result : op->getResults())
    result.setType(typeOf(result).withStrides(*strides));
  return mlir::success();
}

namespace {
struct PropagateStrides : impl::PropagateStridesBase<PropagateStrides> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<mlir::func::FuncOp>()) {
      for (Value argument : function.getArguments())
        argument.setType(typeOf(argument).withStrides(stridesOf(argument)));
      for (Operation &op : function.getOps())
        if (op.getNumResults() != 0 && failed(propagate(&op)))
          return signalPassFailure();
      updateType(function);
    }
  }
};
} // namespace
