//===- Scheduler.cpp - What the targets' schedulers share -----------------===//

#include "Scheduling/Scheduler.h"

#include "thunderc/Kernel/Targets.h"

using namespace thunderc;
using namespace thunderc::kernel;

std::unique_ptr<Scheduler> Scheduler::of(Operation *op) {
  auto gpu = dyn_cast<GpuAttr>(targetOf(op));
  return gpu ? createScheduler(gpu) : createScheduler(cpuOf(op));
}

llvm::Expected<Choice> Scheduler::choose(const Analysis &nest) const {
  auto isPartial = [&](StoreOp store) {
    AxisSet missing = nest.allAxes() & ~nest.axesOf(store);
    return missing != 0 && missing != nest.reducedAxes();
  };
  if (nest.stores.size() > 1 && !nest.isCut && nest.hasOneReducedSet() &&
      llvm::any_of(nest.stores, isPartial))
    return llvm::createStringError(
        "a store covers neither the reduction's operand nor its result");
  return plan(nest);
}

SmallVector<Schedule> Scheduler::candidates(const Analysis &nest) const {
  SmallVector<Schedule> found;
  auto add = [&](llvm::Expected<Choice> planned) {
    std::optional<Choice> choice = expectedToOptional(std::move(planned));
    if (choice && !llvm::is_contained(found, choice->schedule) &&
        choice->schedule.findUnmet(nest).empty())
      found.push_back(choice->schedule);
  };
  add(choose(nest));
  if (!found.empty())
    planOthers(nest, add);
  return found;
}
