//===- CollapseAxes.cpp - The fewest axes with linear indices -------------===//

#include "Builder/NestBuilder.h"

#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_COLLAPSEAXES
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// An axis, and the extent of a low part of it that a division would drop.
static std::optional<std::pair<unsigned, Expr>> findSplit(NestOp nest) {
  AxisSet ordered = Analysis(nest).orderedAxes();
  std::optional<std::pair<unsigned, Expr>> split;
  auto visit = [&](const Atom &atom) {
    bool divides =
        atom.kind == AtomKind::FloorDiv || atom.kind == AtomKind::Mod;
    if (split || !divides || atom.rhs.axes() != 0)
      return;
    for (const Term &term : atom.lhs.terms()) {
      const Atom &axis = term.factors.front();
      if (term.factors.size() != 1 || axis.kind != AtomKind::Axis ||
          contains(ordered, axis.id) ||
          !provablyDivides(std::abs(term.coefficient), atom.rhs))
        continue;
      Expr low = floorDiv(atom.rhs, std::abs(term.coefficient));
      if (low != 1 && axis.extent() != low &&
          provablyDivides(low, axis.extent()))
        split = {axis.id, low};
    }
  };
  for (auto op : nest.getOps<IndexedOp>())
    op.getIndex().walk(visit);
  return split;
}

static NestOp splitAxes(NestOp nest) {
  while (auto split = findSplit(nest)) {
    auto [axis, low] = *split;
    Exprs extents(nest.getExtents());
    extents[axis] = floorDiv(extents[axis], low);
    extents.insert(extents.begin() + axis + 1, low);
    Exprs positions = axesOf(extents);
    positions[axis] = positions[axis] * low + positions[axis + 1];
    positions.erase(positions.begin() + axis + 1);
    nest = remapAxes(nest, extents, positions);
  }
  return nest;
}

/// Whether a step along `outer` is a full run of `inner` in every index.
static bool walkAsOne(NestOp nest, unsigned outer, unsigned inner) {
  auto alike = [&](ReduceOp reduce) {
    AxisSet axes = setOf(reduce.getAxes());
    return contains(axes, outer) == contains(axes, inner);
  };
  auto continues = [&](IndexedOp op) {
    std::optional<Expr> a = op.getIndex().strideOf(outer);
    std::optional<Expr> b = op.getIndex().strideOf(inner);
    return a && b && *a == *b * nest.getExtents()[inner];
  };
  return llvm::all_of(nest.getOps<ReduceOp>(), alike) &&
         llvm::all_of(nest.getOps<IndexedOp>(), continues);
}

/// Outermost first: the axes that move furthest through memory. An access
/// counts by its size, so that a small operand does not decide.
static SmallVector<int64_t> memoryOrder(const Analysis &analysis) {
  SmallVector<double> distance(analysis.rank());
  for (const Access &access : analysis.accesses)
    for (int64_t axis : listOf(analysis.axesOf(access.op))) {
      int64_t stride =
          analysis.strideOf(access, axis)
              .value_or(std::max<int64_t>(
                  analysis.count(analysis.allAxes() & ~(2 * only(axis) - 1)),
                  2));
      distance[axis] += std::abs(static_cast<double>(stride)) *
                        static_cast<double>(analysis.footprint(access));
    }
  SmallVector<int64_t> order = listOf(analysis.allAxes());
  if (llvm::popcount(analysis.orderedAxes()) < 2)
    llvm::sort(order, [&](int64_t a, int64_t b) {
      return std::pair(-distance[a], a) < std::pair(-distance[b], b);
    });
  return order;
}

NestOp kernel::collapseAxes(NestOp nest) { return joinAxes(splitAxes(nest)); }

NestOp kernel::joinAxes(NestOp nest) {
  Analysis analysis(nest);
  AxisSet ordered = analysis.orderedAxes(), taken = 0;

  // Each run of axes becomes one, in the place of its innermost.
  SmallVector<SmallVector<int64_t>> runs;
  SmallVector<int64_t> order = memoryOrder(analysis);
  for (int64_t innermost : llvm::reverse(order)) {
    if (contains(taken, innermost))
      continue;
    SmallVector<int64_t> run;
    for (const int64_t *next = &innermost; next != order.end();) {
      run.push_back(*next);
      taken |= only(*next);
      next = llvm::find_if(order, [&](int64_t outer) {
        return !contains(taken | ordered, outer) &&
               !contains(ordered, run.back()) &&
               walkAsOne(nest, outer, run.back());
      });
    }
    runs.insert(runs.begin(), run);
  }

  Exprs extents, positions(analysis.rank());
  for (ArrayRef<int64_t> run : runs) {
    Expr extent = 1;
    for (int64_t axis : run)
      extent *= analysis.extents[axis];
    // Indices are linear in the run, so its innermost axis can go all the way.
    positions[run.front()] = Expr::axis(extents.size(), extent);
    if (extent != 1)
      extents.push_back(extent);
  }
  if (ArrayRef(extents) == analysis.extents && positions == axesOf(extents))
    return nest;
  return remapAxes(nest, extents, positions);
}

namespace {
struct CollapseAxes : impl::CollapseAxesBase<CollapseAxes> {
  void runOnOperation() override {
    getOperation().walk([](NestOp nest) { collapseAxes(nest); });
  }
};
} // namespace
