//===- WhyNot.cpp - Why two kernels stayed apart --------------------------===//
//
// The reasons that fuse-kernels met are about nests that have changed since, so
// this asks again, of the kernels as they ended up.
//
//===----------------------------------------------------------------------===//

#include "Fusion/Merge.h"
#include "Fusion/Step.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Summary.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Whether some step needs `first`, and is needed by `second`.
static bool isBlocked(const Step &first, const Step &second) {
  Step waiting = first;
  for (Operation *op = first.op->getNextNode(); op != second.op;
       op = op->getNextNode()) {
    Step step(op);
    if (!step.mustFollow(waiting))
      continue;
    if (second.mustFollow(step))
      return true;
    waiting.effects.reads.insert_range(step.effects.reads);
    waiting.effects.writes.insert_range(step.effects.writes);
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
  Step earlier(first), later(second);
  bool depends = later.mustFollow(earlier);
  if (!depends && llvm::none_of(earlier.effects.reads, [&](Value buffer) {
        return buffer && later.effects.reads.contains(buffer);
      }))
    return "they share no data";
  if (isBlocked(earlier, later))
    return "another kernel has to run between them";
  if (a.getCut() || b.getCut())
    return "a reduction was cut into pieces for the threads, and all pieces "
           "have to end before they are combined";

  llvm::Expected<NestOp> merged = merge(a, b, *Scheduler::of(first));
  if (!merged)
    return toString(merged.takeError());
  merged->erase();
  for (Operation *op = first; op != second; op = op->getNextNode())
    if (isa<CheckOp, BindOp>(op))
      return "a check, or a size that comes from data, lies between them";
  return depends ? "they were made after fusion, or lie too far apart"
                 : "they share too little data";
}
