//===- PackOperands.cpp - A contraction's operands, ready for vectors -----===//

#include "NestBuilder.h"
#include "Schedules/Schedules.h"
#include "Transforms/Packing.h"

#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_PACKOPERANDS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// A copy costs about as much as this many uses of a badly placed operand.
static constexpr int64_t leastReuse = 4;

static void packOperands(NestOp nest) {
  Analysis analysis(nest);
  if (analysis.reductions.size() != 1 || analysis.stores.size() != 1)
    return;
  ReduceOp dot = analysis.reductions.front();
  auto [lhs, rhs] = freeAxes(analysis, dot);
  if (lhs == 0 || rhs == 0)
    return;

  // Vectors will run along the side that is innermost in the result.
  SmallVector<int64_t> kept = inStoreOrder(analysis, lhs | rhs);
  int64_t inner = kept.back();

  bool changed = false;
  for (auto [operand, own, other] :
       {std::tuple{&dot->getOpOperand(0), lhs, rhs},
        std::tuple{&dot->getOpOperand(1), rhs, lhs}}) {
    const Access *load = llvm::find_if(analysis.accesses, [&](const Access &a) {
      return a.op == operand->get().getDefiningOp();
    });
    bool isReady = load != analysis.accesses.end() &&
                   IndexedOp(load->op).getPositions().empty();
    // Its side of the result should be one long run, such as an image's pixels.
    Expr run = 1;
    for (int64_t axis : llvm::reverse(kept))
      if (isReady && contains(own, inner) && contains(own, axis) &&
          run.hint() < 64) {
        isReady = analysis.strideOf(*load, axis) == run.hint();
        run *= analysis.extents[axis];
      }
    if (isReady || analysis.count(other) < leastReuse)
      continue;

    // Outermost first: batch, then the reduction or the side's own axes.
    AxisSet axes = analysis.axesOf(operand->get());
    SmallVector<int64_t> order =
        listOf(axes & analysis.axesOf(dot.getResult()) & ~own);
    SmallVector<int64_t> reduced = listOf(axes & analysis.reducedAxes());
    auto side = llvm::filter_to_vector(
        kept, [&, own = own](int64_t axis) { return contains(own, axis); });
    order.append(contains(own, inner) ? reduced : side);
    order.append(contains(own, inner) ? side : reduced);
    Placed packed = pack(nest, operand->get(), order);
    mlir::OpBuilder b(dot);
    operand->set(LoadOp::create(b, dot.getLoc(), dot.getType(), packed.buffer,
                                packed.index, {}));
    changed = true;
  }
  if (changed) {
    eraseDeadOps(*nest.getBody());
    collapseAxes(nest);
  }
}

namespace {
struct PackOperands : impl::PackOperandsBase<PackOperands> {
  void runOnOperation() override { getOperation().walk(packOperands); }
};
} // namespace
