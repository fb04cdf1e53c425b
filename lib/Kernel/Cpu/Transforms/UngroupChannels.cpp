//===- UngroupChannels.cpp - Vectors across short groups of channels ------===//

#include "Builder/NestBuilder.h"
#include "Builder/Packing.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_UNGROUPCHANNELS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// A longer group fills its own vectors well enough.
static constexpr int64_t maxChannels = 64;
/// So many positions share each entry of a table, which makes that cheap.
static constexpr int64_t minPixels = 64;

namespace {
/// Two axes that are contiguous together: the groups, and the channels in each.
struct Grouping {
  int64_t group, channel;

  /// Whether the access steps over all of a group's channels to the next group.
  bool isWalkedBy(const Analysis &nest, const Access &access) const {
    std::optional<int64_t> step = nest.strideOf(access, channel);
    return step &&
           nest.strideOf(access, group) == *step * nest.extents[channel].hint();
  }
  /// Whether the op is the same for all channels of a group, and for many
  /// pixels.
  bool isPerGroup(const Analysis &nest, Operation *op) const {
    AxisSet others = nest.allAxes() & ~nest.axesOf(op);
    return contains(others, channel) && !contains(others, group) &&
           nest.count(others - only(channel)) >= minPixels;
  }
};
} // namespace

static std::optional<Grouping> findGrouping(const Analysis &nest) {
  // Nests have their innermost axes last.
  Grouping found{nest.rank() - 2, nest.rank() - 1};
  if (found.group < 1 || nest.isOrdered() || nest.multipliesWords() ||
      !nest.extents[found.channel].isConstant() ||
      nest.extents[found.channel].hint() > maxChannels)
    return std::nullopt;
  AxisSet both = only(found.group) | only(found.channel);
  auto isWhole = [&](const Access &access) {
    return nest.axesOf(access.op) == nest.allAxes() &&
           nest.strideOf(access, found.channel) == 1;
  };
  auto accessSuits = [&](const Access &access) {
    return found.isWalkedBy(nest, access) || found.isPerGroup(nest, access.op);
  };
  auto opSuits = [&](Operation &op) {
    if (auto reduce = dyn_cast<ReduceOp>(op);
        reduce && (setOf(reduce.getAxes()) & both) != 0)
      return nest.reductions.size() == 1 && found.isPerGroup(nest, reduce) &&
             llvm::all_of(nest.stores, [&](StoreOp store) {
               return nest.axesOf(store.getOperation()) == nest.axesOf(&op);
             });
    return !isa<IndexOp, NonNegativeOp>(op) || (nest.axesOf(&op) & both) == 0;
  };
  if (llvm::any_of(nest.accesses, isWhole) &&
      llvm::all_of(nest.accesses, accessSuits) &&
      llvm::all_of(*nest.body, opSuits))
    return found;
  return std::nullopt;
}

/// Moves the reduction over the pixels to a nest of its own. Returns that, and
/// the nest for the rest.
static std::pair<NestOp, NestOp> reducePixelsFirst(const Analysis &nest,
                                                   int64_t channel) {
  ReduceOp reduce = nest.reductions.front();
  AxisSet pixels = nest.reducedAxes() - only(channel);
  Placed partial = allocateOver(nest.op(), prims::dtypeOf(reduce),
                                listOf(nest.allAxes() - pixels));

  NestBuilder first(nest.op(), nest.op().getLoc(), nest.extents);
  auto copyOf = [&](Value value) {
    return value ? inlineValue(first, value, first.axes) : value;
  };
  Value terms = copyOf(reduce.getValue()), factors = copyOf(reduce.getFactor());
  first.store(first.reduce(reduce.getCombiner(), terms, factors, pixels),
              partial.buffer, {partial.index});

  Exprs extents(nest.extents);
  for (int64_t axis : listOf(pixels))
    extents[axis] = 1;
  NestBuilder second(nest.op(), nest.op().getLoc(), extents);
  second.inlineBody(nest.op(), second.axes,
                    [&](Operation *op, auto &) -> std::optional<Value> {
                      if (op != reduce)
                        return std::nullopt;
                      return second.reduce(
                          reduce.getCombiner(),
                          second.load(partial.buffer, {partial.index}), nullptr,
                          only(channel));
                    });
  return {first.finish(), second.finish()};
}

/// Replaces each load for a whole group by one from a table of the channels.
static void spreadOverChannels(NestOp op, Grouping grouping) {
  Analysis nest(op);
  for (const Access &access : nest.accesses) {
    if (access.isStore || !grouping.isPerGroup(nest, access.op))
      continue;
    Exprs extents, place, positions(nest.rank());
    for (int64_t axis :
         listOf(nest.axesOf(access.op) | only(grouping.channel))) {
      positions[axis] = Expr::axis(extents.size(), nest.extents[axis]);
      place.push_back(Expr::axis(axis, nest.extents[axis]));
      extents.push_back(nest.extents[axis]);
    }
    replaceByCopy(op, access.op->getResult(0), extents, positions, place);
  }
  eraseDeadOps(*op.getBody());
}

static void ungroup(NestOp op) {
  Analysis nest(op);
  std::optional<Grouping> grouping = findGrouping(nest);
  if (!grouping)
    return;
  if (contains(nest.reducedAxes(), grouping->channel)) {
    auto [first, second] = reducePixelsFirst(nest, grouping->channel);
    op.erase();
    collapseAxes(second);
    op = first;
  }
  spreadOverChannels(op, *grouping);
  collapseAxes(op);
}

namespace {
struct UngroupChannels : impl::UngroupChannelsBase<UngroupChannels> {
  void runOnOperation() override {
    getOperation().walk([](NestOp nest) {
      if (!fillsConstant(nest))
        ungroup(nest);
    });
  }
};
} // namespace
