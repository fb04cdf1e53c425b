//===- Simplify.cpp - Folding, common subexpressions and dead code --------===//

#include "Transforms/DeadCode.h"

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/UniqueOps.h"
#include "thunderc/Prims/Weights.h"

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
  return check && constantOf(check.getHolds()) == true;
}

/// Replaces a loop that never starts by its first values, and a branch by the
/// side that is always taken, whose ops then follow it.
static bool foldControl(Operation *op) {
  std::optional<bool> holds = constantOf(op->getOperands().back());
  if (isa<WhileOp>(op) && holds == false) {
    op->replaceAllUsesWith(op->getOperands().drop_back());
    return true;
  }
  if (!isa<IfOp>(op) || !holds)
    return false;
  mlir::Region &taken = op->getRegion(*holds ? 0 : 1);
  op->replaceAllUsesWith(yieldOf(taken)->getOperands());
  yieldOf(taken)->erase();
  op->getBlock()->getOperations().splice(std::next(op->getIterator()),
                                         taken.front().getOperations());
  return true;
}

/// Bypasses the carries that never change, and results that are the same in
/// both branches.
static void forwardResults(Operation *op) {
  auto loop = dyn_cast<WhileOp>(op);
  for (auto [k, result] : llvm::enumerate(op->getResults())) {
    SmallVector<Value, 2> sources = sourcesOf(op, k);
    Value carry = loop ? loop.getBody()->getArgument(k) : Value();
    if (sources[1] != sources[0] && sources[1] != carry)
      continue;
    result.replaceAllUsesWith(sources[0]);
    if (carry)
      carry.replaceAllUsesWith(sources[0]);
  }
}

/// `seen` has the ops of the enclosing blocks.
static void simplify(mlir::Block &block, UniqueOps &seen) {
  // The signature has the arguments' strides.
  for (Value argument : block.getArguments())
    argument.setType(typeOf(argument).withoutStrides());
  for (Operation *next = &block.front(); next != &block.back();) {
    Operation *op = std::exchange(next, next->getNextNode());
    for (Value result : op->getResults())
      result.setType(typeOf(result).withoutStrides());
    if (alwaysPasses(op) || (isControl(op) && foldControl(op))) {
      next = op->getNextNode();
      op->erase();
    } else if (isControl(op)) {
      for (mlir::Region &region : op->getRegions())
        simplify(region.front(), seen);
      forwardResults(op);
    } else if (Value folded = fold(op, seen)) {
      op->getResult(0).replaceAllUsesWith(folded);
      op->erase();
    } else {
      seen.insert(op);
    }
  }
  if (isControl(block.getParentOp()))
    for (Operation &op : block.without_terminator())
      if (!isControl(&op))
        seen.forget(&op);
}

/// In an aliased variant, equal ops on either side of a commit differ. But its
/// constants have to end up as the entry's do, to be stored once.
static void simplifyConstants(mlir::func::FuncOp function) {
  llvm::DenseSet<Value> constants = findConstants(function);
  UniqueOps seen;
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    if (op.getNumResults() != 1 || !constants.contains(op.getResult(0)))
      continue;
    op.getResult(0).setType(typeOf(op.getResult(0)).withoutStrides());
    if (Value folded = fold(&op, seen)) {
      op.getResult(0).replaceAllUsesWith(folded);
      op.erase();
    } else {
      seen.insert(&op);
    }
  }
  updateType(function);
}

static void simplify(mlir::func::FuncOp function) {
  UniqueOps seen;
  simplify(function.front(), seen);
  eraseDeadCode(function.front());
  updateType(function);
}

namespace {
struct Simplify : impl::SimplifyBase<Simplify> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<mlir::func::FuncOp>())
      if (mayAlias(function))
        simplifyConstants(function);
      else
        simplify(function);
  }
};
} // namespace
