//===- Overwriting.cpp - When a tensor's memory is free to be reused ------===//
//
// A value that has no buffer is computed inside its users, so it reads its
// operands when they run, not where it stands.
//
//===----------------------------------------------------------------------===//

#include "Lowering/Lowering.h"

using namespace thunderc;
using namespace thunderc::kernel;
using mlir::OpOperand;

namespace {
/// Finds out whether all that reads a tensor has run before `writer`.
struct Readers {
  bool areDone(Value value);

  Operation *writer;
  const Storages &storages;
  /// The uses that do not count.
  function_ref<bool(OpOperand &)> isExempt;
  /// The most elements that are worth storing early, and the values to store.
  int64_t budget;
  SmallVector<Operation *> saved = {};
  llvm::DenseSet<Value> settled = {};
};
} // namespace

/// Whether `user` comes before `writer`, or only on paths that avoid it.
static bool precedes(Operation *user, Operation *writer) {
  for (Operation *at = writer;; at = at->getParentOp())
    if (Operation *other = at->getBlock()->findAncestorOpInBlock(*user))
      return other == at ? at != writer : other->isBeforeInBlock(at);
}

bool Readers::areDone(Value value) {
  return llvm::all_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isExempt(use))
      return true;
    if (!precedes(user, writer))
      return false;
    if (user->getNumResults() != 1 || prims::isControl(user))
      return true;
    Value result = user->getResult(0);
    if (storages.contains(result) || settled.contains(result))
      return true;
    if (!areDone(result)) {
      int64_t elements = prims::typeOf(result).getNumElements().hint();
      if (user->getBlock() != writer->getBlock() || elements > budget)
        return false;
      budget -= elements;
      saved.push_back(user);
    }
    settled.insert(result);
    return true;
  });
}

/// Whether a value is `ancestor`, after any number of updates.
static bool descendsFrom(Value value, Value ancestor) {
  llvm::SetVector<Value> line;
  line.insert(value);
  // The list grows on the way.
  for (size_t next = 0; next < line.size() && !line.contains(ancestor);)
    if (auto result = dyn_cast<mlir::OpResult>(line[next++])) {
      Operation *op = result.getOwner();
      if (isa<prims::ScatterOp>(op))
        line.insert(op->getOperand(0));
      else if (prims::isControl(op))
        line.insert_range(prims::sourcesOf(op, result.getResultNumber()));
    }
  return line.contains(ancestor);
}

bool Lowering::reclaim(Value base, Value result, OpOperand *use) {
  Operation *writer = result.getDefiningOp();
  Storage stored = storages.lookup(base);
  if (!stored.buffer || !(isa<mlir::BlockArgument>(stored.buffer) ||
                          stored.buffer.getDefiningOp<AllocOp>()))
    return false;
  // The next iteration needs it again.
  for (Operation *at = writer; at->getBlock() != base.getParentBlock();
       at = at->getParentOp())
    if (isa<prims::WhileOp>(at->getParentOp()))
      return false;

  // An argument may be overwritten only on the way to its new value.
  auto commitsResult = [&](OpOperand &operand) {
    auto commit = dyn_cast<prims::CommitOp>(operand.getOwner());
    return commit && &operand == &commit.getTargetMutable() &&
           descendsFrom(commit.getSource(), result);
  };
  if (prims::isArgument(base) &&
      (isAliased || llvm::none_of(base.getUses(), commitsResult)))
    return false;

  auto isExempt = [&](OpOperand &other) {
    return commitsResult(other) ||
           (use ? &other == use : writer->isProperAncestor(other.getOwner()));
  };
  Readers readers{writer, storages, isExempt,
                  prims::typeOf(base).getNumElements().hint() / 2};
  if (!readers.areDone(base))
    return false;
  llvm::sort(readers.saved,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  for (Operation *op : readers.saved)
    lowerRoot(op);
  return true;
}
