//===- LowerControl.cpp - Loops and branches, over buffers ----------------===//
//
// Each carry has one buffer, which is also its result's. A region ends by
// assigning to those buffers.
//
//===----------------------------------------------------------------------===//

#include "Lowering/Lowering.h"

#include "thunderc/Kernel/Control.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace thunderc;
using namespace thunderc::kernel;
using prims::sizesOf;

/// Every new value is in memory before any old one is overwritten. Fusion
/// removes the temporaries where that is safe.
void Lowering::assign(ValueRange values, ArrayRef<Storage> targets,
                      Operation *user) {
  SmallVector<Value> sources(values);
  llvm::SmallDenseSet<Value> overwritten;
  for (const Storage &target : targets)
    overwritten.insert(target.buffer);
  for (auto [source, target] : llvm::zip_equal(sources, targets)) {
    Value buffer = storages.lookup(source).buffer;
    if (buffer == target.buffer || (buffer && !overwritten.contains(buffer)))
      continue;
    Storage staged =
        temporary(source, preservedStrides({sizesOf(source), target.strides}));
    copy(source, staged);
    source = prims::Builder(source.getLoc(), user).clone(source);
    storages[source] = staged;
  }
  for (auto [source, target] : llvm::zip_equal(sources, targets))
    copy(source, target);
}

/// Makes a step with empty regions.
template <typename Op, typename... Args>
static Op createStep(Operation *end, mlir::Location location, Args... args) {
  mlir::OpBuilder b(end);
  auto op = Op::create(b, location, args...);
  for (mlir::Region &region : op->getRegions())
    Op::ensureTerminator(region, b, location);
  return op;
}

void Lowering::lowerWhile(prims::WhileOp op) {
  bool starts = prims::constantOf(op.getPredicate()) == true ||
                (op.getCount() && provablyLess(0, op.getCount()->front()));
  Value guard = starts ? Value() : contiguousBuffer(op.getPredicate());

  SmallVector<Storage> carries;
  for (auto [use, result] :
       llvm::zip_equal(op.getInitsMutable(), op.getResults())) {
    Value init = use.get();
    Storage stored = storages.lookup(init);
    bool takesOver = stored.buffer && !reserved.contains(result) &&
                     Layout{sizesOf(init), stored.strides}.isDense() &&
                     reclaim(init, result, &use);
    carries.push_back(
        takesOver ? stored
                  : destination(result, contiguousStrides(sizesOf(init))));
    copy(init, carries.back());
  }
  for (auto [carry, result, storage] : llvm::zip_equal(
           op.getBody()->getArguments(), op.getResults(), carries)) {
    storages[carry] = storage;
    storages[result] = storage;
  }

  llvm::SaveAndRestore outside(end);
  if (guard)
    end = &createStep<IfOp>(end, op.getLoc(), guard).getBody(0)->back();
  Value done = op.getCount() ? Value() : allocate(end, DType::Bool, 1);
  end = &createStep<RepeatOp>(end, op.getLoc(), done, op.getCountAttr(),
                              ValueRange())
             .getBody()
             ->back();
  lowerBlock(*op.getBody());
  Operation *yield = prims::yieldOf(op.getRegion());
  // After a GPU has failed the host reads ones, so those must end the loop.
  if (done)
    copy(prims::Builder(yield).elementwise(Function::Not,
                                           yield->getOperands().back()),
         {done, {}});
  assign(yield->getOperands().drop_back(), carries, yield);
}

/// The tensor from outside of `branch` that a value is an update of, if any.
static Value originOf(Value value, Operation *branch) {
  while (value && prims::isInside(value, branch)) {
    Operation *op = value.getDefiningOp();
    if (isa<prims::ScatterOp>(op))
      value = op->getOperand(0);
    else if (prims::isControl(op))
      value =
          prims::sourcesOf(op, cast<mlir::OpResult>(value).getResultNumber())
              .front();
    else
      value = nullptr;
  }
  return value;
}

void Lowering::lowerIf(prims::IfOp op) {
  Value predicate = contiguousBuffer(op.getPredicate());
  // A cache that a branch updates, or leaves alone, stays where it is.
  SmallVector<Storage> results;
  llvm::SmallDenseSet<Value> taken;
  auto place = [&](mlir::OpResult result) {
    for (Value side : prims::sourcesOf(op, result.getResultNumber()))
      if (Value origin = originOf(side, op);
          origin && !reserved.contains(result) && !taken.contains(origin) &&
          reclaim(origin, result, nullptr)) {
        taken.insert(origin);
        return storages.at(origin);
      }
    return destination(result, contiguousStrides(sizesOf(result)));
  };
  for (mlir::OpResult result : op.getResults())
    results.push_back(place(result));

  auto step = createStep<IfOp>(end, op.getLoc(), predicate);
  for (auto [from, to] :
       llvm::zip_equal(op->getRegions(), step->getRegions())) {
    llvm::SaveAndRestore outside(end, &to.front().back());
    lowerBlock(from.front());
    Operation *yield = prims::yieldOf(from);
    assign(yield->getOperands(), results, yield);
  }
  for (auto [result, storage] : llvm::zip_equal(op.getResults(), results))
    storages[result] = storage;
}
