//===- Step.cpp - Which steps have to keep their order --------------------===//

#include "Fusion/Step.h"

using namespace thunderc;
using namespace thunderc::kernel;

Step::Step(Operation *op) : op(op), effects(op) {
  // Checks keep their order, and no argument is written before an earlier check
  // has passed. A null buffer stands for "has not failed".
  if (effects.mayFail)
    effects.writes.insert(Value());
  else if (llvm::any_of(effects.writes, llvm::IsaPred<mlir::BlockArgument>))
    effects.reads.insert(Value());
}

bool Step::mustFollow(const Step &earlier) const {
  auto overwrites = [](const Effects &a, const Effects &b) {
    return llvm::any_of(a.writes, [&](Value buffer) {
      return b.reads.contains(buffer) || b.writes.contains(buffer);
    });
  };
  return overwrites(effects, earlier.effects) ||
         overwrites(earlier.effects, effects);
}
