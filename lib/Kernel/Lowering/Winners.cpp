//===- Winners.cpp - A scatter's updates in any order ---------------------===//
//
// Of updates that meet, the last has to stay. A GPU is slow to take them in
// order, as when a prompt fills a cache, but quick to compare all pairs.
//
//===----------------------------------------------------------------------===//

#include "Lowering/Lowering.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Fewer updates are quick enough in order, and more have too many pairs.
static constexpr int64_t fewestUpdates = 16, maxUpdates = 16 << 10;

Value Lowering::findWinners(prims::ScatterOp op, const Domain &domain,
                            AxisSet serial) {
  if (op.getCombiner() || llvm::popcount(serial) != 1 ||
      !traits.hasSlowOrderedStores)
    return nullptr;
  int64_t axis = listOf(serial).front();
  const Expr &count = domain.extents[axis];
  if (count.hint() < fewestUpdates || count.range().max > maxUpdates)
    return nullptr;

  // One index has to tell the updates apart, whatever the other axes are.
  Inliner probe = begin(op, domain);
  auto elements = llvm::map_to_vector(op.getIndices(), [&](Value indices) {
    return probe.valueAt(indices, domain.index);
  });
  Analysis analysis(probe.nest);
  SmallVector<std::pair<Value, AxisSet>> moving;
  for (auto [indices, element] : llvm::zip_equal(op.getIndices(), elements))
    if (contains(analysis.axesOf(element), axis))
      moving.emplace_back(indices, analysis.axesOf(element));
  probe.nest.erase();
  if (moving.size() != 1 || moving.front().second != serial)
    return nullptr;

  Value indices = moving.front().first;
  Value &buffer = winners[{indices, end->getBlock()}];
  if (buffer)
    return buffer;
  buffer = allocate(end, DType::I32, count);
  Inliner pairs(end, op.getLoc(), {count, count}, storages);
  auto targetOf = [&](const Expr &update) {
    Exprs positions(domain.extents.size());
    positions[axis] = update;
    return pairs.valueAt(
        indices, llvm::map_to_vector<4>(domain.index, [&](const Expr &each) {
          return each.substituteAxes(positions);
        }));
  };
  Value meets = pairs.apply(Function::Eq,
                            {targetOf(pairs.axes[0]), targetOf(pairs.axes[1])});
  auto number = [&](const Expr &update) {
    return pairs.convert(pairs.index({update}), DType::I32);
  };
  Value rival =
      pairs.apply(Function::Where, {meets, number(pairs.axes[1]), number(0)});
  pairs.store(pairs.reduce(Combiner::Max, rival, nullptr, only(1)), buffer,
              {pairs.axes[0]});
  pairs.finish();
  return buffer;
}
