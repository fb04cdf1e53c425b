//===- CpuScheduler.cpp - Which schedule a nest gets on a CPU -------------===//

#include "Cpu/Schedules/Contraction.h"
#include "Cpu/Schedules/Planners.h"

#include "thunderc/Kernel/InterleaveGroups.h"
#include "thunderc/Prims/Entry.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Fusion saves a trip to memory, which is worth this factor in instructions.
static constexpr double maxMergeSlowdown = 3;
/// But it saves only the smaller nest's bytes. If that has a costly function
/// for each short row, it would lose its vectors for little.
static constexpr int64_t maxCostPerByte = 2;
static constexpr double harmlessShare = 0.33;

static llvm::Expected<Choice> planAlong(const Analysis &nest, CpuAttr cpu,
                                        Vectors vectors) {
  if (nest.reductions.empty())
    return Choice{CpuPointwiseAttr::get(cpu.getContext(), vectors.axis,
                                        vectors.lanes, chooseTaskSteps(nest),
                                        prefetchForStreams(nest, cpu), 0)};
  if (!nest.hasOneReducedSet())
    return planRowColumn(nest, cpu, vectors);
  return contains(nest.reducedAxes(), vectors.axis)
             ? planRow(nest, cpu, vectors)
             : planColumn(nest, cpu, vectors);
}

static llvm::Expected<Choice> planBest(const Analysis &nest, CpuAttr cpu) {
  if (nest.isOrdered())
    return planOrdered(nest, cpu);
  std::optional<Choice> tiled;
  if (nest.reductions.empty())
    tiled = planTranspose(nest, cpu);
  else if (auto tiling =
               nest.op().getTile() ? Tiling::of(nest) : chooseTiling(nest, cpu))
    tiled = planContraction(*tiling, cpu);
  if (tiled)
    return *tiled;
  if (nest.multipliesWords())
    return llvm::createStringError("words are multiplied only in tiles");
  int64_t axis = bestVectorAxis(nest, cpu, nest.allAxes());
  return planAlong(nest, cpu, {axis, chooseLanes(nest, cpu, axis)});
}

/// An ordinary store first reads the line that it overwrites. Where a result
/// will not stay in cache anyway, a streaming store saves that traffic.
static void chooseStreaming(NestOp op, CpuAttr cpu,
                            SmallVector<Value> &streamed) {
  Analysis nest(op);
  Schedule schedule = op.getScheduleAttr();
  int64_t axis = schedule.getAxis();
  for (StoreOp store : nest.stores)
    store.removeStreamingAttr();
  if (!mayExceed(nest, cpu.getStreamingBytes()) || axis < 0 || nest.isOrdered())
    return;
  double share = static_cast<double>(cpu.getStreamingBytes()) /
                 static_cast<double>(nest.footprint());
  for (const Access &access : nest.accesses) {
    Value result = access.buffer;
    if (!access.isStore || !isResultSlot(result) ||
        nest.axesOf(access.op) != nest.allAxes() - (nest.isCut ? only(0) : 0))
      continue;
    SmallVector<StoreOp, 4> group = denseGroupOf(nest, access, axis);
    if (group.empty() || !result.hasNUses(group.size()))
      continue;
    // Only whole lines: a part of one would have to be read after all.
    int64_t line = cacheLineBytes / access.elementBytes();
    Exprs rowStart = axesOf(nest.extents);
    rowStart[axis] = 0;
    auto product = dyn_cast<CpuContractionAttr>(schedule);
    if ((product &&
         product.getPanels() * product.getTile().getWidth() % line != 0) ||
        !provablyDivides(line,
                         group.front().getIndex().substituteAxes(rowStart)))
      continue;
    cast<StoreOp>(static_cast<Operation *>(access.op))
        .setStreaming(static_cast<uint64_t>(
            share * static_cast<double>(nest.count(nest.allAxes()))));
    streamed.push_back(result);
  }
}

static SmallVector<const DotInstruction *> integerDotsOf(CpuAttr cpu) {
  SmallVector<const DotInstruction *> found;
  for (const DotInstruction &dot : dotInstructions)
    if (is(dot.accumulator, Integers) && cpu.hasFeature(dot.feature))
      found.push_back(&dot);
  return found;
}

/// The same CPU with other sizes of L1, L2 and the limit for streaming. Its
/// plans are the candidates in case our table has those wrong.
static SmallVector<CpuAttr> variationsOf(CpuAttr cpu) {
  int64_t l1 = cpu.getL1Bytes(), l2 = cpu.getL2Bytes();
  int64_t streaming = cpu.getStreamingBytes();
  const std::array<int64_t, 3> caches[] = {{l1, l2 * 2, streaming},
                                           {l1, l2 / 2, streaming},
                                           {l1, l2, l2},
                                           {l1 * 2, l2 * 4, streaming},
                                           {l1 / 2, l2 / 8, streaming},
                                           {l1, l2 * 64, INT64_MAX}};
  return llvm::map_to_vector(caches, [&](std::array<int64_t, 3> own) {
    return CpuAttr::get(cpu.getContext(), cpu.getIsa(), cpu.getFeatures(),
                        own[0], own[1], own[2], cpu.getPrefetchElements(),
                        cpu.getChains());
  });
}

/// Whether merging splits a product's axes so that its operands swap roles, as
/// a pixel shuffle of few channels does. A copy is far cheaper than that.
static bool losesColumns(Planned merged, Planned own) {
  auto rightOf = [](Planned part) -> Value {
    if (!isa<CpuContractionAttr>(part.schedule))
      return nullptr;
    std::optional<Product> product =
        Product::of(part.nest, part.schedule.getAxis());
    if (!product)
      return nullptr;
    SmallVector<Access> loads = product->loadsOf(product->rights.front());
    return loads.empty() ? nullptr : loads.front().buffer;
  };
  return merged.nest.rank() > own.nest.rank() && rightOf(own) &&
         rightOf(merged) != rightOf(own);
}

namespace {
class CpuScheduler final : public Scheduler {
public:
  explicit CpuScheduler(CpuAttr cpu)
      : Scheduler({.hasCacheConflicts = true,
                   .relaxesBf16 = true,
                   .integerDots = integerDotsOf(cpu)}),
        cpu(cpu) {}

  llvm::Error checkMerge(Planned merged, Planned first,
                         Planned second) const override {
    auto cost = [&](Planned part) {
      return costAlong(part.nest, cpu, part.schedule.getAxis());
    };
    if (losesColumns(merged, first))
      return llvm::createStringError("the product's columns would be cut into "
                                     "pieces too short for vectors");
    // A small nest is not worth a call of its own at any price.
    if (cast<CpuSchedule>(merged.schedule).getParallelFrom() == 0 ||
        isa<CpuTransposeAttr>(merged.schedule) || first.schedule.isTiled() ||
        second.schedule.isTiled())
      return llvm::Error::success();
    auto scalarCost = [](Planned part) {
      return costOutsideVectors(part.nest, part.schedule.getAxis());
    };
    double apart = cost(first) + cost(second);
    auto mostSaved =
        static_cast<double>(maxCostPerByte * std::min(first.nest.footprint(),
                                                      second.nest.footprint()));
    if (cost(merged) > maxMergeSlowdown * apart ||
        scalarCost(merged) - scalarCost(first) - scalarCost(second) >
            std::max({mostSaved, apart * harmlessShare, minCostForTeam}))
      return llvm::createStringError("the two vectorise along different axes");
    return llvm::Error::success();
  }

  mlir::LogicalResult scheduleStep(KernelStep step) const override {
    if (auto op = dyn_cast<AttentionOp>(*step); op && !op.getSchedule())
      scheduleAttention(op, cpu);
    return mlir::success();
  }

  void finish(mlir::func::FuncOp function,
              ArrayRef<NestOp> chosen) const override {
    dropThreadsIfSmall(chosen, cpu);
    SmallVector<Value> streamed;
    function.walk([&](NestOp nest) {
      if (nest.getScheduleAttr())
        chooseStreaming(nest, cpu, streamed);
    });
    requireAlignment(streamed, cacheLineBytes);
  }

private:
  llvm::Expected<Choice> share(const Analysis &nest,
                               llvm::Expected<Choice> choice) const {
    if (choice)
      choice->schedule = cast<CpuSchedule>(choice->schedule)
                             .withParallelFrom(chooseParallelFrom(nest, cpu));
    return choice;
  }

  llvm::Expected<Choice> plan(const Analysis &nest) const override {
    return share(nest, planBest(nest, cpu));
  }

  void
  planOthers(const Analysis &nest,
             function_ref<void(llvm::Expected<Choice>)> add) const override {
    if (llvm::Expected<Choice> best = plan(nest)) {
      auto schedule = cast<CpuSchedule>(best->schedule);
      if (auto product = dyn_cast<CpuContractionAttr>(best->schedule))
        for (CpuContractionAttr other : otherBands(product))
          add(Choice{other});
      // Without threads, only what is short enough for that to be in doubt.
      if (schedule.getParallelFrom() == 1 &&
          costAlong(nest, cpu, best->schedule.getAxis()) < 4 * minCostForTeam)
        add(Choice{schedule.withParallelFrom(0)});
    } else {
      consumeError(best.takeError());
    }
    for (CpuAttr other : variationsOf(cpu))
      add(share(nest, planBest(nest, other)));
    // A recorded tile has had its operands packed for it.
    if (nest.isOrdered() || nest.op().getTile())
      return;
    for (const Tiling &tiling : listTilings(nest, cpu))
      if (std::optional<Choice> choice = planContraction(tiling, cpu))
        add(share(nest, *choice));
    for (int64_t axis : listOf(nest.multipliesWords() ? 0 : nest.vectorAxes()))
      for (int64_t registers : {1, 2, 4, 8})
        add(share(
            nest,
            planAlong(
                nest, cpu,
                {axis,
                 std::min<int64_t>(
                     std::min(registers * nativeLanes(nest, cpu, axis),
                              maxLanes),
                     llvm::bit_ceil<uint64_t>(nest.extents[axis].hint()))})));
  }

  CpuAttr cpu;
};
} // namespace

std::unique_ptr<Scheduler> kernel::createScheduler(CpuAttr cpu) {
  return std::make_unique<CpuScheduler>(cpu);
}
