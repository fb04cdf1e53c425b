//===- ScheduleKernels.cpp - Recording how each kernel runs ---------------===//

#include "Scheduling/SeparateStages.h"
#include "Scheduling/SplitReduction.h"

#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Structure.h"
#include "thunderc/Kernel/Summary.h"
#include "thunderc/Kernel/Tuning.h"

#include "mlir/Support/DebugStringHelper.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_SCHEDULEKERNELS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

namespace {
struct ScheduleKernels : impl::ScheduleKernelsBase<ScheduleKernels> {
  using Base::Base;

  void runOnOperation() override;
  void schedule(NestOp nest, bool mayCut);

  std::shared_ptr<Scheduler> scheduler;
  /// The nests of this function that had no schedule.
  SmallVector<NestOp> chosen;
};
} // namespace

/// Sets `schedule` to the candidate that `tuning` names for the nest, if any.
/// It also records the nest's fingerprint and all its candidates, for the
/// tuner.
static void followTuning(NestOp nest, ArrayRef<Schedule> candidates,
                         mlir::DictionaryAttr tuning, Schedule &schedule) {
  mlir::Builder b(nest);
  std::string fingerprint = fingerprintOf(nest);
  SmallVector<mlir::Attribute> texts{b.getStringAttr(fingerprint)};
  for (Schedule each : candidates)
    if (texts.emplace_back(b.getStringAttr(mlir::debugString(each))) ==
        tuning.get(fingerprint))
      schedule = each;
  if (!candidates.empty())
    nest->setAttr(candidatesAttrName, b.getArrayAttr(texts));
}

void ScheduleKernels::schedule(NestOp nest, bool mayCut) {
  if (nest.getScheduleAttr())
    return;
  Analysis analysis(nest);
  llvm::Expected<Choice> choice = scheduler->choose(analysis);
  if (!choice && mayCut)
    return consumeError(choice.takeError());
  if (!choice) {
    mlir::emitError(nest.getLoc(), "no schedule accepts this kernel: ")
        << toString(choice.takeError());
    return signalPassFailure();
  }
  if (mayCut && choice->cut) {
    AxisSet reduced = analysis.reducedAxes();
    // Dependent reductions cannot be cut together.
    if (analysis.hasOneReducedSet() && analysis.revisits(reduced)) {
      for (NestOp stage :
           separateStages(nest, contains(reduced, choice->schedule.getAxis())))
        schedule(stage, /*mayCut=*/true);
      return;
    }
    if (choice->cut->pieces != 1)
      return splitReduction(nest, *choice->cut);
  }

  if (list || candidate != 0) {
    SmallVector<Schedule> candidates = scheduler->candidates(analysis);
    for (Schedule each : list ? candidates : SmallVector<Schedule>())
      mlir::emitRemark(nest.getLoc(), "candidate: ") << each;
    if (!candidates.empty())
      choice->schedule = candidates[candidate % candidates.size()];
  }
  if (auto tuning =
          getOperation()->getAttrOfType<mlir::DictionaryAttr>(tuningAttrName))
    followTuning(nest, scheduler->candidates(analysis), tuning,
                 choice->schedule);
  nest.setScheduleAttr(choice->schedule);
  nest.removeTileAttr();
  chosen.push_back(nest);
}

void ScheduleKernels::runOnOperation() {
  scheduler = Scheduler::of(getOperation());

  for (auto function : getOperation().getOps<mlir::func::FuncOp>()) {
    for (Operation *step : kernelsOf(function))
      if (auto nest = dyn_cast<NestOp>(step))
        schedule(nest, /*mayCut=*/true);
      else if (failed(scheduler->scheduleStep(cast<KernelStep>(step))))
        return signalPassFailure();
    // Now the nests that this has added, and those that no schedule accepts.
    function.walk([&](NestOp nest) { schedule(nest, /*mayCut=*/false); });
    scheduler->finish(function, std::exchange(chosen, {}));
  }
}
