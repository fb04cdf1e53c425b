//===- Merge.cpp - One nest from two --------------------------------------===//

#include "Fusion/Merge.h"
#include "Builder/NestBuilder.h"
#include "Fusion/Alignment.h"

#include "thunderc/Kernel/Product.h"

using namespace thunderc;
using namespace thunderc::kernel;
using llvm::createStringError;

/// Past these, registers spill and the prefetcher loses track of its streams.
static constexpr size_t maxOps = 400, maxStreams = 40, maxReductions = 12;

/// Whether two stores fill different parts of the buffer, or of each of its
/// rows.
static bool areApart(const Access &a, const Access &b) {
  auto apart = [](const Expr &x, const Expr &y) {
    return x.range().max < y.range().min || y.range().max < x.range().min;
  };
  return a.dtype() == b.dtype() &&
         (apart(a.index(), b.index()) ||
          llvm::any_of(a.index().terms(), [&](const Term &term) {
            int64_t row = term.coefficient;
            return row > 1 && apart(mod(a.index(), row), mod(b.index(), row));
          }));
}

/// Whatever one nest writes, the other must touch only at the same position.
static llvm::Error checkDependences(const Analysis &first,
                                    const Analysis &second,
                                    const Alignment &alignment) {
  for (const Access &a : first.accesses)
    for (const Access &b : second.accesses) {
      if (a.buffer != b.buffer || !(a.isStore || b.isStore))
        continue;
      if (a.isStore && b.isStore) {
        if (areApart(a, b))
          continue;
        return createStringError("both write to one buffer");
      }
      if (a.dtype() != b.dtype() || !IndexedOp(a.op).getPositions().empty() ||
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

/// A small table is one, however many places of it are read.
static size_t countStreams(const Analysis &nest) {
  constexpr int64_t smallTableBytes = 1024;
  llvm::SmallDenseSet<Value> tables;
  return llvm::count_if(nest.accesses, [&](const Access &access) {
    return access.isStore ||
           !provablyLessEqual(bufferType(access.buffer).getBytes(),
                              smallTableBytes) ||
           tables.insert(access.buffer).second;
  });
}

static llvm::Error checkWorth(const Analysis &merged, const Analysis &first,
                              const Analysis &second,
                              const Scheduler &scheduler) {
  if (countStreams(merged) > maxStreams ||
      merged.reductions.size() > maxReductions)
    return createStringError("the kernel would be too large");
  SmallVector<Planned, 3> planned;
  for (const Analysis *nest : {&merged, &first, &second}) {
    llvm::Expected<Choice> choice = scheduler.choose(*nest);
    if (!choice)
      return choice.takeError();
    planned.push_back({*nest, choice->schedule});
  }
  Schedule own =
      planned[1].schedule.isTiled() ? planned[1].schedule : planned[2].schedule;
  if (own.isTiled() && own.getKind() != planned[0].schedule.getKind())
    return createStringError("the " + own.getKind() +
                             " schedule would be lost");
  if (!own.isTiled() && (isProduct(first) || isProduct(second)) &&
      !isProduct(merged))
    return createStringError("a matrix would no longer be read in one pass");
  return scheduler.checkMerge(planned[0], planned[1], planned[2]);
}

llvm::Expected<NestOp> kernel::merge(NestOp first, NestOp second,
                                     const Scheduler &scheduler) {
  Analysis a(first), b(second);
  if (a.isOrdered() || b.isOrdered())
    return createStringError("scans and scatters run on their own");
  if (a.body->getOperations().size() + b.body->getOperations().size() > maxOps)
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
  if (llvm::Error error = checkWorth(Analysis(merged), a, b, scheduler)) {
    merged.erase();
    return error;
  }
  return merged;
}
