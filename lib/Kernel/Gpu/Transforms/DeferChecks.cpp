//===- DeferChecks.cpp - Checks that the host does not stop for -----------===//

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_DEFERCHECKS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// Moves the checks, in their order, behind the last step that any waits for.
static void gather(ArrayRef<CheckOp> checks) {
  if (checks.empty())
    return;
  llvm::DenseSet<Value> needed;
  for (CheckOp check : checks)
    needed.insert_range(check->getOperands());
  auto supplies = [&](Operation *step) {
    auto isNeeded = [&](Value buffer) { return needed.contains(buffer); };
    return llvm::any_of(step->getResults(), isNeeded) ||
           llvm::any_of(Effects(step).writes, isNeeded);
  };
  Operation *place = checks.back();
  while (place != checks.front() && !supplies(place->getPrevNode()))
    place = place->getPrevNode();

  mlir::OpBuilder b(place);
  for (CheckOp check : checks)
    cast<CheckOp>(b.clone(*check)).setDeferred(true);
  for (CheckOp check : checks)
    check.erase();
}

/// With `mayCheckSizes`, an assertion may be one that later steps rely on to
/// stay within their buffers.
static void deferChecks(mlir::Block &block, bool mayCheckSizes) {
  SmallVector<CheckOp> checks;
  llvm::DenseSet<Value> operands;
  for (Operation &step : llvm::make_early_inc_range(block)) {
    // A `bind` with no value draws a random key, which is no size.
    step.walk([&](BindOp bind) { mayCheckSizes |= bool(bind.getValue()); });
    auto check = dyn_cast<CheckOp>(step);
    if (check &&
        !(mayCheckSizes && check.getKind() == FailureKind::Assertion)) {
      checks.push_back(check);
      operands.insert_range(step.getOperands());
      continue;
    }
    if (isa<CheckOp, BindOp, IfOp, RepeatOp, SyncOp>(step) ||
        llvm::any_of(Effects(&step).writes,
                     [&](Value buffer) { return operands.contains(buffer); })) {
      gather(std::exchange(checks, {}));
      operands.clear();
    }
    // What a branch or a loop demands of sizes is checked only inside it.
    if (isa<IfOp, RepeatOp>(step))
      for (mlir::Region &region : step.getRegions())
        deferChecks(region.front(), /*mayCheckSizes=*/true);
  }
  gather(checks);
}

namespace {
struct DeferChecks : impl::DeferChecksBase<DeferChecks> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<mlir::func::FuncOp>())
      deferChecks(function.front(), /*mayCheckSizes=*/false);
  }
};
} // namespace
