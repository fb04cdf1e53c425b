//===- SplitReduction.cpp - Partial results, then their combination -------===//

#include "Scheduling/SplitReduction.h"
#include "Builder/NestBuilder.h"

#include "thunderc/Kernel/Version.h"

using namespace thunderc;
using namespace thunderc::kernel;
using mlir::IRMapping;

/// What to plan for in combining a symbolic number of pieces.
static constexpr int64_t typicalPieces = 256;

void kernel::splitReduction(NestOp nest, const Cut &cut) {
  int64_t cutAxis = cut.axis;
  const Expr &pieces = cut.pieces;
  Version version = Version::of(nest);
  Analysis analysis(nest);
  // The reductions over the axis, all that waits for them, and the stores that
  // every piece would repeat.
  llvm::DenseSet<Operation *> combining;
  AxisSet kept = 0;
  for (Operation &op : *nest.getBody()) {
    auto reduce = dyn_cast<ReduceOp>(op);
    bool isCut = reduce && llvm::is_contained(reduce.getAxes(), cutAxis);
    if (isCut)
      kept = analysis.axesOf(&op);
    bool repeats = isa<StoreOp>(op) && !contains(analysis.axesOf(&op), cutAxis);
    if (isCut || repeats || llvm::any_of(op.getOperands(), [&](Value operand) {
          return combining.contains(operand.getDefiningOp());
        }))
      combining.insert(&op);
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
  if (cut.innerAxis >= 0) {
    int64_t *inner =
        llvm::find(order, secondPositions[cut.innerAxis].asAtom()->id);
    std::rotate(order.begin(), inner, inner + 1);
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
        if (!combining.contains(op))
          return std::nullopt;
        if (reduce) {
          Value partial = first.reduce(
              reduce.getCombiner(), values.lookup(reduce.getValue()),
              values.lookupOrNull(Value(reduce.getFactor())),
              setOf(reduce.getAxes()) << 1, /*running=*/false,
              reduce.getRelaxed());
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
        if (isa<StoreOp>(op) && !combining.contains(op))
          return Value();
        return std::nullopt;
      });
  version.typical.reset();
  if (!pieces.isConstant())
    version.typical = std::min(typicalPieces, pieces.range().max);
  version.attachTo(collapseAxes(second.finish()));
  nest.erase();
}
