//===- PropagateStrides.cpp - Eager's strides for every tensor ------------===//

#include "Transforms/StrideRules.h"

#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"

namespace thunderc::prims {
#define GEN_PASS_DEF_PROPAGATESTRIDES
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace thunderc;
using namespace thunderc::prims;

/// How many iterations a carry's strides get to settle, and in how deep a nest
/// of loops, for the work multiplies.
static constexpr unsigned maxTrials = 4, deepestTrial = 3;

static void setStrides(Value tensor, ArrayRef<Expr> strides) {
  tensor.setType(typeOf(tensor).withStrides(strides));
}

static void propagate(mlir::Block &block, unsigned depth);

/// The body gets the strides of the first iteration, and the results those in
/// which the carries settle.
static void propagateLoop(WhileOp loop, unsigned depth) {
  auto iterate = [&](ArrayRef<Exprs> carried) {
    for (auto [carry, strides] :
         llvm::zip_equal(loop.getBody()->getArguments(), carried))
      setStrides(carry, strides);
    propagate(*loop.getBody(), depth + 1);
    return llvm::map_to_vector<2>(
        yieldOf(loop.getRegion())->getOperands().drop_back(), stridesOf);
  };
  auto first = llvm::map_to_vector<2>(loop.getInits(), stridesOf);
  auto last = iterate(first);
  if (last != first && depth < deepestTrial) {
    auto before = first;
    for (unsigned k = 0; k < maxTrials && last != before; ++k)
      before = std::exchange(last, iterate(last));
    iterate(first);
  }
  // After another number of iterations, elements that coincide may differ.
  for (auto [result, strides] : llvm::zip_equal(loop.getResults(), last)) {
    Layout layout{sizesOf(result), strides};
    setStrides(result,
               layout.mayOverlap() ? preservedStrides(layout) : strides);
  }
}

static void propagateBranches(IfOp op, unsigned depth) {
  for (mlir::Region &region : op->getRegions())
    propagate(region.front(), depth);
  for (auto [k, result] : llvm::enumerate(op.getResults())) {
    SmallVector<Value, 2> sides = sourcesOf(op, k);
    setStrides(result, stridesOf(sides[0]) == stridesOf(sides[1])
                           ? stridesOf(sides[0])
                           : preservedStrides(layoutOf(sides[0])));
  }
}

static void propagate(mlir::Block &block, unsigned depth) {
  for (Operation &op : block) {
    if (auto loop = dyn_cast<WhileOp>(op)) {
      propagateLoop(loop, depth);
    } else if (auto branch = dyn_cast<IfOp>(op)) {
      propagateBranches(branch, depth);
    } else if (isa<CustomOp>(op)) {
      for (Value result : op.getResults())
        setStrides(result, contiguousStrides(sizesOf(result)));
    } else if (op.getNumResults() != 0) {
      std::optional<Exprs> view = stridesAsView(&op);
      Exprs strides = view ? *view : stridesByRule(&op);
      for (Value result : op.getResults())
        setStrides(result, strides);
    }
  }
}

/// Whether a reshape that is not known to be a view is one at typical sizes.
static bool mayBeView(ReshapeOp op) {
  auto typical = [](ArrayRef<Expr> exprs) {
    return llvm::map_to_vector<4>(exprs,
                                  [](const Expr &e) { return Expr(e.hint()); });
  };
  Exprs from = typical(sizesOf(op.getInput())), to = typical(sizesOf(op));
  return product(from) == product(to) &&
         viewStrides({from, typical(stridesOf(op.getInput()))}, to);
}

namespace {
/// The tensors whose memory a write or as_strided reaches. Few programs ask.
class ShownMemory {
public:
  explicit ShownMemory(Operation *function) : function(function) {}
  bool contains(Value tensor);

private:
  Value baseOf(Value tensor) const { return bases.lookup_or(tensor, tensor); }

  /// Null once it has been searched.
  Operation *function;
  llvm::DenseMap<Value, Value> bases;
  llvm::DenseSet<Value> shown;
};
} // namespace

bool ShownMemory::contains(Value tensor) {
  if (function)
    std::exchange(function, nullptr)->walk([&](Operation *op) {
      if (auto copy = dyn_cast<CopyOp>(op))
        shown.insert(baseOf(copy.getTarget()));
      if (isa<AsStridedOp>(op))
        shown.insert(baseOf(op->getOperand(0)));
      if (stridesAsView(op))
        bases.insert({op->getResult(0), baseOf(op->getOperand(0))});
    });
  return shown.contains(baseOf(tensor));
}

static mlir::WalkResult checkView(ReshapeOp view, ShownMemory &shown) {
  if (stridesAsView(view))
    return mlir::success();
  // A copy will do where nothing can tell the difference.
  if (mayBeView(view)) {
    if (!shown.contains(view) && !shown.contains(view.getInput()))
      return mlir::success();
    return mlir::emitError(
        view.getLoc(), "whether this is a view depends on the sizes, and a "
                       "write would show it; make the input contiguous first");
  }
  if (view.getKind() != ReshapeKind::View)
    return mlir::success();
  return mlir::emitError(view.getLoc())
         << "view size " << str(view.getType().getSizes())
         << " is not compatible with the input's size "
         << str(sizesOf(view.getInput())) << " and stride "
         << str(stridesOf(view.getInput())) << "; use reshape instead";
}

/// Whether a tensor is all of its storage, laid out like `model`.
static bool fillsStorageLike(Value tensor, Value model) {
  if (!layoutOf(tensor).isDense() || stridesOf(tensor) != stridesOf(model))
    return false;
  for (Operation *op = tensor.getDefiningOp(); op && stridesAsView(op);
       op = op->getOperand(0).getDefiningOp())
    if (isa<SliceOp, ReindexOp, AsStridedOp>(op))
      return false;
  return true;
}

/// as_strided shows a layout, so that must not depend on the path taken.
static mlir::LogicalResult checkStorageViews(mlir::func::FuncOp function) {
  llvm::SetVector<Value> unsettled;
  auto unsettle = [&](Operation *op, unsigned k) {
    unsettled.insert(op->getResult(k));
    if (auto loop = dyn_cast<WhileOp>(op))
      unsettled.insert(loop.getBody()->getArgument(k));
  };
  function.walk([&](Operation *op) {
    for (auto [k, result] : llvm::enumerate(op->getResults()))
      if (isControl(op))
        for (Value source : sourcesOf(op, k))
          if (!fillsStorageLike(source, result))
            unsettle(op, k);
  });
  // The list grows on the way.
  for (size_t next = 0; next < unsettled.size();)
    for (mlir::OpOperand &use : unsettled[next++].getUses()) {
      Operation *user = use.getOwner();
      if (isa<AsStridedOp, StorageOffsetOp>(user))
        return mlir::emitError(user->getLoc())
               << user->getName().stripDialect()
               << " of a tensor whose layout depends on a branch, or on the "
                  "iteration of a loop, is not supported";
      auto layout = dyn_cast<LayoutOp>(user);
      Operation *owner = isa<YieldOp>(user) ? user->getParentOp() : user;
      if (!isControl(owner) && (!layout || layout.getOrSame() ||
                                layout.getRule() != LayoutRule::Contiguous))
        unsettled.insert_range(user->getResults());
      else if (isControl(owner) &&
               use.getOperandNumber() < owner->getNumResults())
        unsettle(owner, use.getOperandNumber());
    }
  return mlir::success();
}

namespace {
struct PropagateStrides : impl::PropagateStridesBase<PropagateStrides> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<mlir::func::FuncOp>()) {
      for (Value argument : function.getArguments())
        setStrides(argument, stridesOf(argument));
      propagate(function.front(), 0);
      updateType(function);
      ShownMemory shown(function);
      if (function.walk([&](ReshapeOp view) { return checkView(view, shown); })
              .wasInterrupted() ||
          failed(checkStorageViews(function)))
        return signalPassFailure();
    }
  }
};
} // namespace
