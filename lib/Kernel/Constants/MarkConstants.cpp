//===- MarkConstants.cpp - Which buffers are filled at compile time -------===//

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Prims/Weights.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_MARKCONSTANTS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

static double bytesOf(Value buffer) {
  return static_cast<double>(bufferType(buffer).getBytes().hint());
}

namespace {
/// What folding may still spend. Growth compounds from step to step, and a
/// small result can take any time. The steps that do not fit run in each call.
class Budget {
public:
  void earn(WeightOp weight) {
    bytes += bytesPerWeightByte * bytesOf(weight);
    work += workPerWeightByte * bytesOf(weight);
  }
  bool spend(double newWork, double newBytes);

private:
  /// Enough to widen, scale and pack each weight, and to add an update of rank
  /// 256 to it.
  static constexpr double bytesPerWeightByte = 64, workPerWeightByte = 1024;
  /// Work is ops at positions. Without weights it comes to about a second.
  double bytes = 0x1p30, work = 0x1p33;
};

struct Step {
  Operation *op;
  Effects effects;
};

/// Of a buffer in the workspace.
struct Progress {
  unsigned writesLeft = 0;
  /// Where its first write is.
  mlir::Block *block = nullptr;
  bool isVariable = false;
};
} // namespace

bool Budget::spend(double newWork, double newBytes) {
  if (newBytes > bytes || newWork > work)
    return false;
  bytes -= newBytes;
  work -= newWork;
  return true;
}

/// In the order in which they first run.
static std::vector<Step> stepsOf(Operation *root) {
  std::vector<Step> steps;
  root->walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<NestOp>(op)) {
      steps.push_back({op, Effects(op)});
      return mlir::WalkResult::skip();
    }
    if (op->getNumOperands() == 0)
      return mlir::WalkResult::advance();
    // The steps in its regions speak for themselves.
    Effects effects(op);
    auto isInner = [&](Value buffer) {
      return !llvm::is_contained(op->getOperands(), buffer);
    };
    effects.reads.remove_if(isInner);
    effects.writes.remove_if(isInner);
    steps.push_back({op, std::move(effects)});
    return mlir::WalkResult::advance();
  });
  return steps;
}

static void markConstants(Operation *root) {
  Budget budget;
  bool hasWeights = false;
  root->walk([&](WeightOp op) {
    hasWeights = true;
    budget.earn(op);
  });
  if (!hasWeights)
    return;
  root->walk([&](DataOp op) { op.setConstant(true); });

  std::vector<Step> steps = stepsOf(root);
  llvm::DenseMap<Value, Progress> progress;
  for (const Step &step : steps)
    for (Value buffer : step.effects.writes)
      ++progress[buffer].writesLeft;

  // A buffer may be written in several steps, as for a scatter. They have to be
  // in one block, and done before any other step reads it.
  for (const auto &[op, effects] : steps) {
    auto kernel = dyn_cast<KernelStep>(op);
    std::optional<double> work =
        kernel ? kernel.countFoldingWork() : std::nullopt;
    bool isConstant = work && effects.writes.size() == 1;
    for (Value buffer : effects.reads)
      if (!isConstantBuffer(buffer) &&
          !(effects.writes.contains(buffer) && progress[buffer].block)) {
        isConstant = false;
        progress[buffer].isVariable = true;
      }
    for (Value buffer : effects.writes) {
      Progress &state = progress[buffer];
      bool isFirst = !state.block;
      if (isFirst)
        state.block = op->getBlock();
      state.isVariable |=
          !isConstant || state.block != op->getBlock() ||
          !buffer.getDefiningOp<AllocOp>() || prims::namesSymbols(op) ||
          (isFirst && !isWorthKeeping(buffer, effects.reads.getArrayRef()));
      if (!state.isVariable)
        state.isVariable = !budget.spend(*work, isFirst ? bytesOf(buffer) : 0);
      if (--state.writesLeft == 0 && !state.isVariable)
        buffer.getDefiningOp<AllocOp>().setConstant(true);
    }
  }
}

namespace {
struct MarkConstants : impl::MarkConstantsBase<MarkConstants> {
  void runOnOperation() override { markConstants(getOperation()); }
};
} // namespace
