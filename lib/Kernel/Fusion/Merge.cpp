//===- Merge.cpp - One nest from two --------------------------------------===//

#include "Fusion/Merge.h"
#include "Fusion/Alignment.h"
#include "Builder/NestBuilder.h"
#include "Cpu/Schedules/Planners.h"

#include "thunderc/Kernel/Product.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::createStringError;

/// Past these, registers spill and the prefetcher loses track of its streams.
static constexpr size_t mostOps = 400, mostAccesses = 40, mostReductions = 12;

/// Whatever one nest writes, the other must touch only at the same position.
static llvm::Error checkDependences(const Analysis &first,
                                    const Analysis &second,
                                    const Alignment &alignment) {
  for (const Access &a : first.accesses)
    for (const Access &b : second.accesses) {
      if (a.buffer != b.buffer || !(a.isStore || b.isStore))
        continue;
      if (a.isStore && b.isStore)
        return createStringError("both write to one buffer");
      if (!IndexedOp(a.op).getPositions().empty() ||
          !IndexedOp(b.op).getPositions().empty() ||
          a.index().substituteAxes(alignment.positions[0]) !=
              b.index().substituteAxes(alignment.positions[1]))
        return createStringError(
            "one reads an element at another position than it is written");
    }
  return llvm::Error::success();
}

/// A nest with fewer axes may only work on the rows of the other's reduction.
static llvm::Error checkExtraAxes(const Analysis &larger,
                                  const Analysis &smaller,
                                  ArrayRef<Expr> positions, AxisSet extra) {
  auto isExtra = [&](ReduceOp reduce) {
    AxisSet reduced = 0;
    for (int64_t axis : reduce.getAxes())
      reduced |= positions[axis].axes();
    return reduced == extra;
  };
  if (extra == 0 ||
      (smaller.reductions.empty() && llvm::any_of(larger.reductions, isExtra)))
    return llvm::Error::success();
  return createStringError("the work of one would be repeated along axes that "
                           "only the other has");
}

/// Removes the stores to workspace that nothing will read.
static void dropInternalStores(NestOp merged, NestOp first, NestOp second) {
  for (StoreOp store : llvm::make_early_inc_range(merged.getOps<StoreOp>()))
    if (store.getBuffer().getDefiningOp<AllocOp>() &&
        llvm::all_of(store.getBuffer().getUsers(), [&](Operation *user) {
          return user == store || user->getParentOp() == first ||
                 user->getParentOp() == second;
        }))
      store.erase();
}

/// Whether the nest multiplies a matrix, if only by a vector.
static bool isProduct(const Analysis &nest) {
  return llvm::any_of(llvm::seq(nest.rank()), [&](int64_t axis) {
    std::optional<Product> product = Product::of(nest, axis);
    return product && !product->isDepthwise();
  });
}

static llvm::Error checkWorth(const Analysis &merged, const Analysis &first,
                              const Analysis &second, const Machine &machine) {
  if (merged.accesses.size() > mostAccesses ||
      merged.reductions.size() > mostReductions)
    return createStringError("the kernel would be too large");
  llvm::Expected<Plan> plan = choosePlan(merged, machine);
  if (!plan)
    return plan.takeError();

  if (machine.isGpu && !merged.reductions.empty() &&
      llvm::any_of(merged.stores, [&](StoreOp store) {
        return !store.getPositions().empty() &&
               (merged.axesOf(store) & merged.reducedAxes()) != 0;
      }))
    return createStringError("scans and scatters run on their own");
  // Apart, they share a launch and each has a whole tile.
  if (plan->kind == ScheduleKind::TensorCore && merged.reductions.size() > 1 &&
      merged.stores.size() == first.stores.size() + second.stores.size())
    return createStringError("neither product needs the other's result");

  double apart = 0;
  for (const Analysis *part : {&first, &second}) {
    llvm::Expected<Plan> own = choosePlan(*part, machine);
    if (!own)
      return own.takeError();
    bool isTiled = own->kind == ScheduleKind::Contraction ||
                   own->kind == ScheduleKind::TensorCore ||
                   own->kind == ScheduleKind::Transpose;
    if (isTiled && plan->kind != own->kind)
      return createStringError("the " + stringifyScheduleKind(own->kind) +
                               " schedule would be lost");
    if (isTiled)
      return llvm::Error::success();
    apart += costAlong(*part, machine, own->axis);
  }
  if ((isProduct(first) || isProduct(second)) && !isProduct(merged))
    return createStringError("a matrix would no longer be read in one pass");
  // A small nest is not worth a call of its own at any price.
  if (isWorthThreads(merged, machine) &&
      plan->kind != ScheduleKind::Transpose &&
      costAlong(merged, machine, plan->axis) > 3 * apart)
    return createStringError("the two vectorise along different axes");
  return llvm::Error::success();
}

llvm::Expected<NestOp> kernel::merge(NestOp first, NestOp second,
                                     const Machine &machine) {
  Analysis a(first), b(second);
  if (a.isOrdered() || b.isOrdered())
    return createStringError("scans and scatters run on their own");
  if (a.body->getOperations().size() + b.body->getOperations().size() > mostOps)
    return createStringError("the kernel would be too large");
  std::optional<Alignment> alignment = align(a, b);
  if (!alignment)
    return createStringError("their axes do not line up");
  auto &[extents, positions, extra] = *alignment;
  if (llvm::Error error = checkExtraAxes(a, b, positions[0], extra[0]))
    return error;
  if (llvm::Error error = checkExtraAxes(b, a, positions[1], extra[1]))
    return error;
  if (llvm::Error error = checkDependences(a, b, *alignment))
    return error;

  NestBuilder builder(second, first.getLoc(), extents);
  builder.inlineBody(first, positions[0]);
  llvm::DenseMap<Value, Value> stored;
  for (StoreOp store : builder.nest.getOps<StoreOp>())
    stored[store.getBuffer()] = store.getValue();
  builder.inlineBody(second, positions[1],
                     [&](Operation *op, auto &) -> std::optional<Value> {
                       auto load = dyn_cast<LoadOp>(op);
                       if (load && stored.contains(load.getBuffer()))
                         return stored[load.getBuffer()];
                       return std::nullopt;
                     });
  dropInternalStores(builder.nest, first, second);
  NestOp merged = collapseAxes(builder.finish());
  if (llvm::Error error = checkWorth(Analysis(merged), a, b, machine)) {
    merged.erase();
    return error;
  }
  return merged;
}
