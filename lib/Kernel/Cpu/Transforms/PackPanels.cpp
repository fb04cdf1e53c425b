//===- PackPanels.cpp - A contraction's right operand, in panels ----------===//

#include "Builder/NestBuilder.h"
#include "Cpu/Schedules/Contraction.h"
#include "Builder/Packing.h"
#include "Cpu/Transforms/InterleaveRows.h"
#include "Analysis/Windows.h"

#include "thunderc/Kernel/Constants.h"
#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_PACKPANELS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// A copy from rows to panels, [panel, term, column], reads a little of every
/// row for each panel. This has it finish a few rows before it starts on more.
static void copyByRows(NestOp copy) {
  constexpr int64_t together = 8;
  Analysis analysis(copy);
  ArrayRef<Expr> old = analysis.extents;
  if (old.size() != 3 || !provablyDivides(together, old[1]) ||
      analysis.strideOf(analysis.accesses.front(), 0) != old[2].hint())
    return;
  Exprs extents{floorDiv(old[1], together), old[0], together, old[2]};
  Exprs axes = axesOf(extents);
  remapAxes(copy, extents, {axes[1], axes[0] * together + axes[2], axes[3]});
}

/// Whether a call may have so few rows that it waits for a weight's bytes.
static bool waitsForMemory(const Tiling &tiling, Value weight,
                           const Machine &machine) {
  constexpr int64_t mostRows = 16, leastRun = 32;
  const Product &product = tiling.product;
  const Analysis &nest = *product.nest;
  int64_t rows = 1;
  for (int64_t axis : product.rows)
    rows *= nest.extents[axis].asConstant().value_or(1);
  AxisSet axes = nest.axesOf(weight);
  return rows <= mostRows && tiling.width() % dealtStreams == 0 &&
         nest.count(axes) * info(prims::dtypeOf(weight)).bytes >
             2 * machine.l1Bytes &&
         contains(axes, product.terms.back()) &&
         provablyDivides(leastRun, nest.extents[product.terms.back()]);
}

/// Copies a value so that a tile reads it straight through: [stream, outer,
/// panel, terms, column]. The last panel is filled up.
static void packPanels(NestOp nest, const Tiling &tiling, Value value,
                       int64_t streams) {
  const Product &product = tiling.product;
  AxisSet axes = product.nest->axesOf(value);
  Exprs extents, place, positions(nest.getExtents().size());
  auto addAxis = [&](const Expr &extent, const Expr &position) {
    place.push_back(position);
    extents.push_back(extent);
    return Expr::axis(extents.size() - 1, extent);
  };
  Exprs old = axesOf(nest.getExtents());
  auto keep = [&](ArrayRef<int64_t> list) {
    for (int64_t axis : list)
      if (contains(axes, axis))
        positions[axis] = addAxis(nest.getExtents()[axis], old[axis]);
  };
  int64_t width = tiling.width();
  int64_t inner = product.terms.back();
  Expr stream = streams == 1 ? 0 : addAxis(streams, mod(old[inner], streams));
  keep(product.outer);
  Expr panel = addAxis(ceilDiv(nest.getExtents()[product.axis], width),
                       floorDiv(old[product.axis], width));
  keep(ArrayRef(product.terms).drop_back());
  if (contains(axes, inner))
    positions[inner] =
        stream + streams * addAxis(floorDiv(nest.getExtents()[inner], streams),
                                   floorDiv(old[inner], streams));
  positions[product.axis] =
      panel * width + addAxis(width, mod(old[product.axis], width));
  replaceByCopy(nest, value, extents, positions, place);
  copyByRows(cast<NestOp>(nest->getPrevNode()));
}

/// Whether an operand is better copied whole than staged block by block, which
/// is done again for every few hundred rows if the terms come in slices.
static bool repaysCopy(const Product &product, Value right,
                       const Machine &machine) {
  constexpr int64_t leastRows = 512, leastTerms = 512;
  const Analysis &nest = *product.nest;
  return product.sizeOf(product.rows).hint() >= leastRows &&
         product.sizeOf(product.terms).hint() >= leastTerms &&
         nest.count(nest.axesOf(right)) * 4 > machine.l2Bytes &&
         product.outer.empty() && !takesPairs(product, machine) &&
         findWindows(nest, right).empty();
}

static void packPanels(NestOp nest, const Machine &machine,
                       const llvm::DenseSet<Value> &constants) {
  if (fillsConstant(nest, constants) || readInStreams(nest, machine, constants))
    return;
  std::optional<Analysis> analysis(nest);
  std::optional<Tiling> tiling = chooseTiling(*analysis, machine, constants);
  if (tiling && packLeft(nest, *tiling, machine))
    tiling = chooseTiling(analysis.emplace(nest), machine, constants);
  if (!tiling)
    return;

  const Product &product = tiling->product;
  llvm::SmallSetVector<Value, 4> values;
  for (Value right : product.rights) {
    if (!isConstant(product, right, constants)) {
      if (repaysCopy(product, right, machine))
        values.insert(right);
      continue;
    }
    // Each load on its own, so that narrow weights stay narrow.
    for (const Access &load : product.loadsOf(right))
      values.insert(load.op->getResult(0));
  }
  values.remove_if([&](Value value) {
    return !contains(analysis->axesOf(value), product.axis) ||
           product.isInPanels(value, tiling->width());
  });
  for (Value value : values)
    packPanels(nest, *tiling, value,
               isConstant(product, value, constants) &&
                       waitsForMemory(*tiling, value, machine)
                   ? dealtStreams
                   : 1);
  eraseDeadOps(*nest.getBody());
  // Taps and channels may now be one run.
  if (product.terms.size() > 1)
    joinAxes(nest);
}

namespace {
struct PackPanels : impl::PackPanelsBase<PackPanels> {
  void runOnOperation() override {
    Machine machine = Machine::read(getOperation());
    llvm::DenseSet<Value> constants = findConstantBuffers(getOperation());
    getOperation().walk(
        [&](NestOp nest) { packPanels(nest, machine, constants); });
  }
};
} // namespace
