//===- InterleaveGroups.cpp - Stores that fill gaps for each other --------===//

#include "thunderc/Kernel/InterleaveGroups.h"

using namespace thunderc;
using namespace thunderc::kernel;

static bool isPlain(StoreOp store) {
  return store.getPositions().empty() && !store.getSerial() &&
         !store.getCombiner();
}

/// Whether `a == b + distance`. This is asked of each pair of a nest's stores,
/// so it builds no expression.
static bool isPast(const Expr &a, const Expr &b, uint64_t distance) {
  return static_cast<uint64_t>(a.constantTerm()) - b.constantTerm() ==
             distance &&
         a.terms() == b.terms();
}

SmallVector<StoreOp, 4> kernel::interleaveGroupAt(StoreOp first,
                                                  ArrayRef<StoreOp> stores) {
  SmallVector<StoreOp, 4> group{first};
  for (StoreOp store :
       stores.drop_until([&](StoreOp other) { return other == first; }))
    if (store.getBuffer() == first.getBuffer() && isPlain(first) &&
        isPlain(store) && std::ssize(group) < maxShortStride &&
        isPast(store.getIndex(), first.getIndex(), group.size()))
      group.push_back(store);
  return group;
}

SmallVector<StoreOp, 4>
kernel::denseGroupOf(const Analysis &nest, const Access &store, int64_t axis) {
  std::optional<int64_t> stride = nest.strideOf(store, axis);
  if (!stride || *stride < 1 || !isShortStride(*stride))
    return {};
  for (StoreOp first : nest.stores)
    if (first.getBuffer() == store.buffer &&
        llvm::any_of(llvm::seq(*stride), [&](int64_t field) {
          return isPast(store.index(), first.getIndex(), field);
        }))
      if (auto group = interleaveGroupAt(first, nest.stores);
          stride == std::ssize(group) &&
          llvm::is_contained(group, static_cast<Operation *>(store.op)))
        return group;
  return {};
}
