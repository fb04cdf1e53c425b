//===- Launches.cpp - The schedules of nests that run as one --------------===//

#include "Gpu/Transforms/Launches.h"

#include <deque>

using namespace thunderc;
using namespace thunderc::kernel;

SmallVector<NestOp> kernel::nestsOf(Operation *step) {
  SmallVector<NestOp> nests;
  step->walk([&](NestOp nest) { nests.push_back(nest); });
  return nests;
}

void kernel::scheduleTogether(Operation *step, GpuAttr gpu,
                              std::optional<int64_t> typical) {
  std::deque<Analysis> analyses;
  SmallVector<TensorProduct, 0> products;
  for (NestOp nest : nestsOf(step))
    if (isa<GpuTensorCoreAttr>(nest.getScheduleAttr()))
      products.push_back(*TensorProduct::of(analyses.emplace_back(nest), gpu));
  int64_t threads = usualThreads;
  for (auto [analysis, schedule] :
       llvm::zip(analyses, planTogether(products, gpu, typical))) {
    analysis.op().setScheduleAttr(schedule);
    threads = schedule.getThreads();
  }
  for (NestOp nest : nestsOf(step))
    nest.setScheduleAttr(
        cast<GpuSchedule>(nest.getScheduleAttr()).withThreads(threads));
}
