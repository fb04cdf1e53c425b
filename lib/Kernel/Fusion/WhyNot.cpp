//===- WhyNot.cpp - Why two kernels stayed apart --------------------------===//
//
// The reasons that fuse-kernels met are about nests that have changed since, so
// this asks again, of the kernels as they ended up.
//
//===----------------------------------------------------------------------===//

#include "Fusion/Merge.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Sizes.h"
#include "thunderc/Kernel/Summary.h"

using namespace thunderc;
using namespace thunderc::kernel;

static bool overwrites(const Effects &a, const Effects &b) {
  return llvm::any_of(a.writes, [&](Value buffer) {
    return b.reads.contains(buffer) || b.writes.contains(buffer);
  });
}

static bool conflict(const Effects &a, const Effects &b) {
  return overwrites(a, b) || overwrites(b, a);
}

/// Whether some step needs `first`, and is needed by `second`.
static bool isBlocked(Operation *first, Operation *second) {
  Effects waiting(first), last(second);
  for (Operation *op = first->getNextNode(); op != second;
       op = op->getNextNode()) {
    Effects step(op);
    if (!conflict(step, waiting))
      continue;
    if (conflict(step, last))
      return true;
    waiting.reads.insert_range(step.reads);
    waiting.writes.insert_range(step.writes);
  }
  return false;
}

std::string kernel::whyNotFused(Operation *first, Operation *second) {
  if (isa<LaunchOp>(first->getParentOp()) ||
      isa<LaunchOp>(second->getParentOp()))
    return first->getBlock() == second->getBlock()
               ? "they share a launch instead"
               : "one shares a launch with other kernels";
  if (first->getBlock() != second->getBlock())
    return "a loop or a branch holds only one of them";
  for (Operation *kernel : {first, second})
    if (!isa<NestOp>(kernel))
      return (kindOf(kernel) + " runs on its own").str();
  auto a = cast<NestOp>(first), b = cast<NestOp>(second);
  Effects ofFirst(first), ofSecond(second);
  bool depends = conflict(ofFirst, ofSecond);
  if (!depends && llvm::none_of(ofFirst.reads, [&](Value buffer) {
        return ofSecond.reads.contains(buffer);
      }))
    return "they share no data";
  if (isBlocked(first, second))
    return "another kernel has to run between them";
  if (a.getCut() || b.getCut())
    return "a reduction was cut into pieces for the threads, and all pieces "
           "have to end before they are combined";

  llvm::Expected<NestOp> merged =
      merge(a, b, Machine::read(first->getParentOfType<mlir::ModuleOp>()));
  if (!merged)
    return toString(merged.takeError());
  merged->erase();
  for (Operation *op = first; op != second; op = op->getNextNode())
    if (isa<CheckOp, BindOp>(op))
      return "a check, or a size that comes from data, lies between them";
  return depends ? "they were made after fusion, or lie too far apart"
                 : "they share too little data";
}
