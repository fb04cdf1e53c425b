//===- Constants.cpp - Buffers known at compile time ----------------------===//

#include "thunderc/Kernel/Constants.h"
#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Prims/Weights.h"

using namespace thunderc;
using namespace thunderc::kernel;

#define GET_OP_CLASSES
#include "thunderc/Kernel/Weights.cpp.inc"

/// A constant may be this much larger than what it is computed from. That
/// leaves room for padding and Winograd's transforms, but not for a broadcast
/// that would fill the library.
static constexpr double mostGrowth = 8, freeBytes = 16 << 20;

static double bytesOf(Value buffer) {
  return static_cast<double>(bufferType(buffer).getBytes().hint());
}

static bool isWorthKeeping(Value buffer, ArrayRef<Value> sources) {
  double limit = freeBytes;
  for (Value source : sources)
    limit += mostGrowth * bytesOf(source);
  return bufferType(buffer).getBytes().isConstant() && bytesOf(buffer) <= limit;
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
  bool spend(Operation *step, double newBytes);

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

static double workOf(Operation *step) {
  constexpr double opsPerSortedKey = 200;
  if (auto sort = dyn_cast<ArgsortOp>(step))
    return opsPerSortedKey *
           static_cast<double>(sort.getKeys().getType().getLength().hint());
  auto nest = cast<NestOp>(step);
  double work = 0;
  for (Operation &op : *nest.getBody())
    work += static_cast<double>(costOf(&op));
  for (const Expr &extent : nest.getExtents())
    work *= static_cast<double>(extent.hint());
  return work;
}

bool Budget::spend(Operation *step, double newBytes) {
  double newWork = workOf(step);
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

llvm::DenseSet<Value> kernel::findConstantBuffers(Operation *root) {
  llvm::DenseSet<Value> constants;
  Budget budget;
  root->walk([&](WeightOp op) {
    constants.insert(op);
    budget.earn(op);
  });
  if (constants.empty())
    return constants;
  root->walk([&](DataOp op) { constants.insert(op); });

  std::vector<Step> steps = stepsOf(root);
  llvm::DenseMap<Value, Progress> progress;
  for (const Step &step : steps)
    for (Value buffer : step.effects.writes)
      ++progress[buffer].writesLeft;

  // A buffer may be written in several steps, as for a scatter. They have to be
  // in one block, and done before any other step reads it.
  for (const auto &[op, effects] : steps) {
    bool isConstant = isa<NestOp, ArgsortOp>(op) && effects.writes.size() == 1;
    for (Value buffer : effects.reads)
      if (!constants.contains(buffer) &&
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
        state.isVariable = !budget.spend(op, isFirst ? bytesOf(buffer) : 0);
      if (--state.writesLeft == 0 && !state.isVariable)
        constants.insert(buffer);
    }
  }
  return constants;
}

bool kernel::fillsConstant(Operation *step,
                           const llvm::DenseSet<Value> &constants) {
  return !constants.empty() && isa<NestOp, ArgsortOp>(step) &&
         llvm::any_of(Effects(step).writes,
                      [&](Value buffer) { return constants.contains(buffer); });
}
