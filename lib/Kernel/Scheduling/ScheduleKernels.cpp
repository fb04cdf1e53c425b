//===- ScheduleKernels.cpp - Recording each nest's schedule ---------------===//

#include "Cpu/Schedules/Planners.h"

#include "thunderc/Kernel/Attention.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Records.h"
#include "thunderc/Prims/Signature.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_SCHEDULEKERNELS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// Gathering a call's threads takes about 2 us, three times as long as starting
/// a kernel on them. It pays from so many instructions, in all shared kernels.
static constexpr double leastCostForTeam = 40000;

/// An ordinary store first reads the line that it overwrites. Where a result
/// will not stay in cache anyway, a streaming store saves that traffic.
static void chooseStreaming(const Analysis &nest, const Plan &plan,
                            const Machine &machine, Signature &signature) {
  if (!mayExceed(nest, machine.streamingBytes) || plan.axis < 0 ||
      nest.isOrdered())
    return;
  for (const Access &access : nest.accesses) {
    auto result = dyn_cast<mlir::BlockArgument>(access.buffer);
    if (!access.isStore || !result ||
        result.getArgNumber() < signature.numArgumentSlots ||
        result.getArgNumber() >= signature.slots.size() ||
        nest.axesOf(access.op) != nest.allAxes() - (nest.isCut ? only(0) : 0))
      continue;
    SmallVector<StoreOp, 4> record = denseRecordOf(nest, access, plan.axis);
    if (record.empty() || !result.hasNUses(record.size()))
      continue;
    // Only whole lines: a part of one would have to be read after all.
    int64_t line = Machine::cacheLineBytes / access.elementBytes();
    Exprs rowStart = axesOf(nest.extents);
    rowStart[plan.axis] = 0;
    if ((plan.kind == ScheduleKind::Contraction &&
         plan.block * plan.vectors * plan.lanes % line != 0) ||
        !provablyDivides(line,
                         record.front().getIndex().substituteAxes(rowStart)))
      continue;
    cast<StoreOp>(static_cast<Operation *>(access.op)).setStreaming(true);
    signature.slots[result.getArgNumber()].alignment = Machine::cacheLineBytes;
  }
}

/// A GPU faults on a vector that is not aligned.
static void requireAlignment(Value buffer, Signature &signature) {
  if (auto slot = dyn_cast<mlir::BlockArgument>(buffer);
      slot && slot.getArgNumber() < signature.slots.size())
    signature.slots[slot.getArgNumber()].alignment = Machine::gpuVectorBytes;
}

static void requireAlignment(const Analysis &nest, const Plan &plan,
                             Signature &signature) {
  for (const Access &access : nest.accesses)
    if (plan.kind == ScheduleKind::TensorCore ||
        (plan.lanes > 1 && contains(nest.axesOf(access.op), plan.axis)))
      requireAlignment(access.buffer, signature);
}

static double costOfShared(NestOp nest, const Analysis &analysis,
                           const Plan &plan, const Machine &machine) {
  AxisSet all = analysis.allAxes();
  // It may run any number of times, or be of any size.
  if (!isa<mlir::func::FuncOp>(nest->getParentOp()) ||
      analysis.most(all) != analysis.count(all))
    return leastCostForTeam;
  if (plan.kind != ScheduleKind::Contraction)
    return costAlong(analysis, machine, plan.axis);
  // A load and a multiply-add for each vector, whatever the operands' strides.
  return 2.0 *
         static_cast<double>(analysis.count(all) *
                             std::ssize(analysis.reductions)) /
         static_cast<double>(plan.lanes);
}

namespace {
struct ScheduleKernels : impl::ScheduleKernelsBase<ScheduleKernels> {
  void runOnOperation() override {
    Machine machine = Machine::read(getOperation());
    mlir::FailureOr<Signature> signature = Signature::read(getOperation());
    if (failed(signature))
      return signalPassFailure();
    SmallVector<std::pair<NestOp, Plan>> shared;
    double sharedCost = 0;
    getOperation().walk([&](NestOp nest) {
      Analysis analysis(nest);
      llvm::Expected<Plan> plan = choosePlan(analysis, machine);
      if (!plan) {
        mlir::emitError(nest.getLoc(), "no schedule accepts this kernel: ")
            << toString(plan.takeError());
        return signalPassFailure();
      }
      setSchedule(nest, *plan);
      if (!machine.isGpu && plan->threads != 0) {
        shared.emplace_back(nest, *plan);
        sharedCost += costOfShared(nest, analysis, *plan, machine);
      }
      if (machine.isGpu)
        requireAlignment(analysis, *plan, *signature);
      else
        chooseStreaming(analysis, *plan, machine, *signature);
    });
    getOperation().walk([&](AttentionOp op) {
      if (machine.isGpu)
        for (Value buffer : op->getOperands())
          requireAlignment(buffer, *signature);
    });
    if (sharedCost < leastCostForTeam)
      for (auto &[nest, plan] : shared) {
        plan.threads = 0;
        setSchedule(nest, plan);
      }
    signature->write(getOperation());
  }
};
} // namespace
