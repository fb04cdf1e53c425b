//===- SplitReductions.cpp - Partial results, then their combination ------===//

#include "Builder/NestBuilder.h"
#include "Gpu/Schedules/Reduction.h"
#include "Scheduling/SeparateStages.h"
#include "Gpu/Schedules/SortScratch.h"

#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Version.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;
using mlir::IRMapping;

/// What a GPU plans for in combining a symbolic number of pieces.
static constexpr int64_t typicalPieces = 256;

static void split(NestOp nest, const Plan &plan, const Expr &pieces,
                  const Machine &machine) {
  int64_t cutAxis = plan.cutAxis;
  Version version = Version::of(nest);
  Analysis analysis(nest);
  // The reductions over the axis, all that waits for them, and the stores that
  // every piece would repeat.
  llvm::DenseSet<Operation *> late;
  AxisSet kept = 0;
  for (Operation &op : *nest.getBody()) {
    auto reduce = dyn_cast<ReduceOp>(op);
    bool isCut = reduce && llvm::is_contained(reduce.getAxes(), cutAxis);
    if (isCut)
      kept = analysis.axesOf(&op);
    bool repeats = isa<StoreOp>(op) && !contains(analysis.axesOf(&op), cutAxis);
    if (isCut || repeats || llvm::any_of(op.getOperands(), [&](Value operand) {
          return late.contains(operand.getDefiningOp());
        }))
      late.insert(&op);
  }

  // In both nests axis 0 is the piece. The second has only the kept axes.
  Exprs firstExtents{pieces}, secondExtents{pieces};
  Exprs firstIndex{Expr::axis(0, pieces)}, firstPositions, secondPositions;
  for (auto [axis, extent] : llvm::enumerate(analysis.extents)) {
    firstPositions.push_back(Expr::axis(axis + 1, extent));
    firstExtents.push_back(extent);
    secondPositions.emplace_back();
    if (contains(kept, static_cast<int64_t>(axis))) {
      secondPositions.back() = Expr::axis(secondExtents.size(), extent);
      secondExtents.push_back(extent);
      firstIndex.push_back(firstPositions.back());
    }
  }
  auto order = llvm::to_vector(
      llvm::reverse(llvm::seq<int64_t>(std::ssize(secondExtents))));
  // A tile's columns stay innermost.
  if (plan.kind == ScheduleKind::TensorCore) {
    int64_t *columns =
        llvm::find(order, secondPositions[plan.axis].asAtom()->id);
    std::rotate(order.begin(), columns, columns + 1);
  }
  Exprs strides = packedStrides(secondExtents, order);
  Layout partials{secondExtents, strides};

  llvm::DenseMap<Operation *, Value> buffers;
  NestBuilder first(nest, nest.getLoc(), firstExtents);
  first.nest.setCut(cutAxis + 1);
  first.inlineBody(
      nest, firstPositions,
      [&](Operation *op, const IRMapping &values) -> std::optional<Value> {
        auto reduce = dyn_cast<ReduceOp>(op);
        if (!late.contains(op))
          return std::nullopt;
        if (reduce) {
          Value partial = first.reduce(
              reduce.getCombiner(), values.lookup(reduce.getValue()),
              values.lookupOrNull(Value(reduce.getFactor())),
              setOf(reduce.getAxes()) << 1, /*running=*/false,
              reduce.getTf32());
          buffers[op] =
              allocate(nest, prims::dtypeOf(partial), partials.span());
          first.store(partial, buffers[op], {partials.offsetOf(firstIndex)});
        }
        return Value();
      });
  version.attachTo(first.finish());

  NestBuilder second(nest, nest.getLoc(), secondExtents);
  second.inlineBody(
      nest, secondPositions,
      [&](Operation *op, const IRMapping &) -> std::optional<Value> {
        if (Value buffer = buffers.lookup(op))
          return second.reduce(
              cast<ReduceOp>(op).getCombiner(),
              second.load(buffer, {partials.offsetOf(second.axes)}), nullptr,
              only(0));
        if (isa<StoreOp>(op) && !late.contains(op))
          return Value();
        return std::nullopt;
      });
  version.typical.reset();
  if (machine.isGpu && !pieces.isConstant())
    version.typical = std::min(typicalPieces, pieces.range().max);
  version.attachTo(collapseAxes(second.finish()));
  nest.erase();
}

static void splitIfPlanned(NestOp nest, const Machine &machine) {
  Analysis analysis(nest);
  std::optional<Plan> plan =
      llvm::expectedToOptional(choosePlan(analysis, machine));
  if (!plan || plan->pieces == 0)
    return;
  bool hasColumns = plan->kind == ScheduleKind::RowColumn;
  if (machine.isGpu && !hasColumns &&
      analysis.revisits(analysis.reducedAxes())) {
    for (NestOp stage : separateStages(nest, plan->kind == ScheduleKind::Row))
      splitIfPlanned(stage, machine);
    return;
  }
  // With symbolic sizes, the plan is only for typical ones.
  Expr pieces = plan->pieces;
  if (machine.isGpu)
    pieces = countPiecesForGpu(analysis, *plan);
  else if (hasColumns)
    pieces = max(pieces,
                 ceilDiv(nest.getExtents()[plan->cutAxis], mostRowsPerPiece));
  if (pieces != 1)
    split(nest, *plan, pieces, machine);
}

namespace {
struct SplitReductions : impl::SplitReductionsBase<SplitReductions> {
  void runOnOperation() override {
    Machine machine = Machine::read(getOperation());
    if (machine.isGpu)
      getOperation().walk([&](ArgsortOp op) {
        if (failed(addScratch(op)))
          signalPassFailure();
      });
    getOperation().walk([&](NestOp nest) { splitIfPlanned(nest, machine); });
  }
};
} // namespace
