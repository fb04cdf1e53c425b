//===- GpuScheduler.cpp - Which schedule a nest gets on a GPU -------------===//

#include "Gpu/Schedules/Planners.h"

#include "thunderc/Prims/Entry.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::createStringError;

/// Memory is read in sectors of this size, however little of one is used.
static constexpr int64_t sectorBytes = 32;
/// What an H100 moves in the two microseconds that a launch costs.
static constexpr double launchBytes = 4 << 20;
/// The caches catch much of what a strided access wastes.
static constexpr double maxMergedTraffic = 2;

/// The bytes that a kernel moves, and those that its launch is worth.
static double trafficOf(Planned kernel) {
  const auto &[nest, schedule] = kernel;
  double bytes = launchBytes;
  for (const Access &access : nest.accesses) {
    int64_t perSector = sectorBytes / access.elementBytes(), stride = 1;
    if (!schedule.isTiled() && schedule.getAxis() >= 0)
      stride = std::abs(
          nest.strideOf(access, schedule.getAxis()).value_or(perSector));
    bytes += static_cast<double>(nest.footprint(access)) *
             static_cast<double>(std::clamp<int64_t>(stride, 1, perSector));
  }
  return bytes;
}

static llvm::Expected<Choice> planAlong(const Analysis &nest, GpuAttr gpu,
                                        int64_t axis) {
  if (nest.reductions.empty())
    return planPointwise(nest, gpu, axis);
  if (!nest.hasOneReducedSet())
    return planRowColumn(nest, gpu, axis);
  llvm::Expected<Choice> choice = planReduction(nest, gpu, axis);
  if (choice && isMatrixVector(nest, *choice))
    choice->schedule =
        planMatrixVector(nest, cast<GpuRowAttr>(choice->schedule));
  return choice;
}

namespace {
class GpuScheduler final : public Scheduler {
public:
  explicit GpuScheduler(GpuAttr gpu)
      : Scheduler({.vectorAlignment = gpuVectorBytes,
                   .storesNarrow = true,
                   .maxRowsForInlinedFactor = maxFewRows,
                   .hasSlowOrderedStores = true,
                   .tf32Products = gpu.getTf32Products(),
                   .tf32Convolutions = gpu.getTf32Convolutions()}),
        gpu(gpu) {}

  llvm::Error checkMerge(Planned merged, Planned first,
                         Planned second) const override {
    const Analysis &nest = merged.nest;
    if (llvm::any_of(nest.stores, [&](StoreOp store) {
          return !store.getPositions().empty() &&
                 (nest.axesOf(store) & nest.reducedAxes()) != 0;
        }))
      return createStringError("scans and scatters run on their own");
    // Apart, they share a launch and each has a whole tile.
    if (isa<GpuTensorCoreAttr>(merged.schedule) && nest.reductions.size() > 1 &&
        nest.stores.size() ==
            first.nest.stores.size() + second.nest.stores.size())
      return createStringError("neither product needs the other's result");
    if (trafficOf(merged) >
        maxMergedTraffic * (trafficOf(first) + trafficOf(second)))
      return createStringError("the two coalesce along different axes");
    return llvm::Error::success();
  }

  mlir::LogicalResult scheduleStep(KernelStep step) const override {
    if (auto op = dyn_cast<AttentionOp>(*step); op && !op.getSchedule())
      scheduleAttention(op, gpu);
    auto call = dyn_cast<CallOp>(*step);
    return call && call.getCallee() == SortCall::callee ? addSortScratch(call)
                                                        : mlir::success();
  }

  /// A GPU faults on a vector that is not aligned.
  void finish(mlir::func::FuncOp function, ArrayRef<NestOp>) const override {
    SmallVector<Value> aligned;
    function.walk([&](AttentionOp op) {
      llvm::append_range(aligned, op->getOperands());
    });
    function.walk([&](NestOp op) {
      Analysis nest(op);
      Schedule schedule = op.getScheduleAttr();
      for (const Access &access : nest.accesses)
        if (schedule &&
            (isa<GpuTensorCoreAttr>(schedule) ||
             (schedule.getLanes() > 1 &&
              contains(nest.axesOf(access.op), schedule.getAxis()))))
          aligned.push_back(access.buffer);
    });
    requireAlignment(aligned, gpuVectorBytes);
  }

private:
  llvm::Expected<Choice> plan(const Analysis &nest) const override {
    if (auto product = TensorProduct::readyOf(nest, gpu);
        product && findFewRows(nest, gpu) == 0)
      return planTensorCores(*product, gpu);
    if (nest.isOrdered())
      return nest.reductions.empty() ? planScatter(nest, gpu)
                                     : planScan(nest, gpu);
    if (nest.reductions.empty())
      if (std::optional<Choice> squares = planTranspose(nest, gpu))
        return *squares;
    return planAlong(nest, gpu, coalescedAxis(nest, nest.allAxes()));
  }

  void
  planOthers(const Analysis &nest,
             function_ref<void(llvm::Expected<Choice>)> add) const override {
    if (auto product = TensorProduct::readyOf(nest, gpu))
      for (Schedule schedule : listTensorCoreTiles(*product, gpu))
        add(Choice{schedule});
    else if (!nest.isOrdered())
      for (int64_t axis : listOf(nest.vectorAxes()))
        add(planAlong(nest, gpu, axis));
  }

  GpuAttr gpu;
};
} // namespace

std::unique_ptr<Scheduler> kernel::createScheduler(GpuAttr gpu) {
  return std::make_unique<GpuScheduler>(gpu);
}
