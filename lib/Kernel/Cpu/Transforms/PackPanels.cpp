//===- PackPanels.cpp - A contraction's right operand, in panels ----------===//

#include "Builder/NestBuilder.h"
#include "Builder/Packing.h"
#include "Cpu/Transforms/PackOperands.h"

#include "Analysis/Windows.h"

#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Targets.h"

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

/// Copies a value so that a tile reads it straight through: [section, outer,
/// panel, terms, column]. The last panel is filled up.
static void packPanels(NestOp nest, const Tiling &tiling, Value value,
                       int64_t sections) {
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
  int64_t inner = product.innermostTerm(value);
  Expr section =
      sections == 1 ? 0 : addAxis(sections, mod(old[inner], sections));
  keep(product.outer);
  Expr panel = addAxis(ceilDiv(nest.getExtents()[product.axis], width),
                       floorDiv(old[product.axis], width));
  keep(ArrayRef(product.terms).take_until([&](int64_t term) {
    return term == inner;
  }));
  if (contains(axes, inner))
    positions[inner] =
        section +
        sections * addAxis(floorDiv(nest.getExtents()[inner], sections),
                           floorDiv(old[inner], sections));
  positions[product.axis] =
      panel * width + addAxis(width, mod(old[product.axis], width));
  copyByRows(replaceByCopy(nest, value, extents, positions, place));
}

/// Whether an operand is better copied whole than staged block by block, which
/// is done again for every few hundred rows if the terms come in slices.
static bool repaysCopy(const Tiling &tiling, Value right, CpuAttr cpu) {
  const Product &product = tiling.product;
  constexpr int64_t minRows = 512, minTerms = 512;
  const Analysis &nest = *product.nest;
  return product.sizeOf(product.rows).hint() >= minRows &&
         product.sizeOf(product.terms).hint() >= minTerms &&
         nest.count(nest.axesOf(right)) * 4 > cpu.getL2Bytes() &&
         product.outer.empty() && !tiling.dot().isPacked() &&
         findWindows(nest, right).empty();
}

/// Whether an operand's batch is its innermost axis. Staging would then fetch a
/// cache line for each element, where one copy of it all is a transpose.
static bool isInterleaved(const Tiling &tiling, Value right) {
  constexpr int64_t minBatch = 8;
  const Product &product = tiling.product;
  const Analysis &nest = *product.nest;
  return !tiling.dot().isPacked() && findWindows(nest, right).empty() &&
         llvm::any_of(product.outer, [&](int64_t axis) {
           return nest.extents[axis].hint() >= minBatch &&
                  llvm::any_of(product.loadsOf(right), [&](const Access &load) {
                    return nest.strideOf(load, axis) == 1;
                  });
         });
}

static void packPanels(NestOp nest, CpuAttr cpu) {
  std::optional<Analysis> analysis(nest);
  packLeft(nest, *Tiling::of(*analysis), cpu);
  std::optional<Tiling> tiling = Tiling::of(analysis.emplace(nest));
  if (!tiling)
    return;

  const Product &product = tiling->product;
  llvm::SmallSetVector<Value, 4> values;
  SmallVector<Value> streamed;
  for (auto [sum, right] : llvm::enumerate(product.rights)) {
    if (!product.isConstant(right)) {
      if (repaysCopy(*tiling, right, cpu) || isInterleaved(*tiling, right))
        values.insert(right);
      continue;
    }
    if (tiling->tile.getSections() == 0)
      continue;
    if (LoadOp load = product.findPanelLoad(sum))
      streamed.push_back(load);
    // Each load on its own, so that narrow weights stay narrow.
    for (const Access &load : product.loadsOf(right))
      values.insert(load.op->getResult(0));
  }
  for (ReduceOp sum : analysis->reductions)
    for (Value ofGroup : sum.getOthers().drop_front())
      for (const Access &load : product.loadsOf(ofGroup))
        if (product.isConstant(load.op->getResult(0)))
          values.insert(load.op->getResult(0));
  values.remove_if([&](Value value) {
    return !contains(analysis->axesOf(value), product.axis) ||
           product.isInPanels(value, tiling->width());
  });
  for (Value value : values)
    packPanels(nest, *tiling, value,
               llvm::is_contained(streamed, value) &&
                       product.allowsSections(value)
                   ? tiling->tile.getSections()
                   : 1);
  eraseDeadOps(*nest.getBody());
  // Taps and channels may now be one run.
  if (product.terms.size() > 1)
    joinAxes(nest);
}

namespace {
struct PackPanels : impl::PackPanelsBase<PackPanels> {
  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());

    getOperation().walk([&](NestOp nest) {
      if (nest.getTile())
        packPanels(nest, cpu);
    });
  }
};
} // namespace
