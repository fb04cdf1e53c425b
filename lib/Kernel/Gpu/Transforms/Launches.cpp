//===- Launches.cpp - The schedules of nests that run as one --------------===//

#include "Gpu/Transforms/Launches.h"
#include "Gpu/Schedules/TensorCores.h"

#include <deque>

using namespace thunderc;
using namespace thunderc::kernel;

SmallVector<NestOp> kernel::nestsOf(Operation *step) {
  SmallVector<NestOp> nests;
  step->walk([&](NestOp nest) { nests.push_back(nest); });
  return nests;
}

void kernel::scheduleTogether(Operation *step, const Machine &machine,
                              std::optional<int64_t> typical) {
  std::deque<Analysis> analyses;
  SmallVector<TensorProduct, 0> products;
  for (NestOp nest : nestsOf(step))
    if (nest.getScheduleAttr().getKind() == ScheduleKind::TensorCore)
      products.push_back(
          *TensorProduct::of(analyses.emplace_back(nest), machine));
  int64_t threads = usualThreads;
  for (auto [analysis, plan] :
       llvm::zip(analyses, planTogether(products, typical))) {
    setSchedule(cast<NestOp>(analysis.body->getParentOp()), plan);
    threads = plan.threads;
  }
  for (NestOp nest : nestsOf(step)) {
    Plan plan = planOf(nest.getScheduleAttr());
    plan.threads = threads;
    setSchedule(nest, plan);
  }
}
