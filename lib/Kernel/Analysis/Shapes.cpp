//===- Shapes.cpp - Kinds of nest that every target knows -----------------===//

#include "Analysis/Shapes.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::createStringError;

/// Below this extent, most of a square would be masked off.
static constexpr int64_t minTransposedExtent = 8;
/// Each transposed load has a tile, and its own copy of the shuffles.
static constexpr int64_t maxTransposedLoads = 4;

llvm::Expected<AxisSet> kernel::findRowAndColumn(const Analysis &nest,
                                                 int64_t axis) {
  AxisSet all = nest.allAxes() & ~(nest.isCut ? only(0) : 0);
  AxisSet row = nest.reducedAxes();
  if (!contains(row, axis))
    row = all & ~row;
  AxisSet column = all & ~row;
  if (!contains(row, axis) || !llvm::has_single_bit(column))
    return createStringError(
        "the reductions do not run along rows and columns");

  llvm::DenseSet<Operation *> afterColumns;
  for (Operation &op : *nest.body) {
    auto reduce = dyn_cast<ReduceOp>(op);
    bool waits = llvm::any_of(op.getOperands(), [&](Value operand) {
      return afterColumns.contains(operand.getDefiningOp());
    });
    if (waits && (reduce || (nest.axesOf(&op) & column) != 0))
      return createStringError("a column's result is needed in the rows");
    if (reduce && setOf(reduce.getAxes()) == column) {
      waits = true;
    } else if (reduce && setOf(reduce.getAxes()) != row) {
      return createStringError("there are reductions over three sets of axes");
    }
    if (waits)
      afterColumns.insert(&op);
    else if (AxisSet axes = nest.axesOf(&op) & all;
             isa<StoreOp>(op) && axes != all && axes != column)
      return createStringError("a store covers neither rows nor elements");
  }
  return row;
}

std::pair<AxisSet, AxisSet> kernel::freeAxes(const Analysis &nest,
                                             ReduceOp dot) {
  if (!dot.getFactor())
    return {0, 0};
  AxisSet lhs = nest.axesOf(dot.getValue()), rhs = nest.axesOf(dot.getFactor());
  AxisSet kept = nest.axesOf(dot.getResult());
  return {kept & lhs & ~rhs, kept & rhs & ~lhs};
}

std::optional<Transposition> Transposition::of(const Analysis &nest) {
  auto innerAxis = [&](const Access &access) -> int64_t {
    for (int64_t axis : listOf(nest.axesOf(access.op)))
      if (nest.strideOf(access, axis) == 1 &&
          nest.extents[axis].hint() >= minTransposedExtent)
        return axis;
    return -1;
  };
  const Access *store =
      llvm::find_if(nest.accesses, std::mem_fn(&Access::isStore));
  int64_t axis = store == nest.accesses.end() ? -1 : innerAxis(*store);
  if (axis < 0)
    return std::nullopt;
  for (const Access &load : nest.accesses) {
    int64_t other = innerAxis(load);
    auto isTransposed = [&](const Access &a) {
      return nest.isTransposed(a, axis, other);
    };
    if (other < 0 || !isTransposed(load))
      continue;
    if (llvm::count_if(nest.accesses, isTransposed) > maxTransposedLoads)
      break;
    return Transposition{axis, other, &load};
  }
  return std::nullopt;
}

bool kernel::mayStoreInAnyOrder(const Analysis &nest) {
  return llvm::all_of(nest.stores, [](StoreOp store) {
    return !store.getCombiner() ||
           (store.getCombiner() == Combiner::Sum &&
            info(prims::dtypeOf(store.getValue())).bytes >= 4);
  });
}
