//===- Records.cpp - Stores that fill memory together ---------------------===//

#include "thunderc/Kernel/Records.h"

using namespace thunderc;
using namespace thunderc::kernel;

static bool isPlain(StoreOp store) {
  return store.getPositions().empty() && !store.getSerial() &&
         !store.getCombiner();
}

SmallVector<StoreOp, 4> kernel::recordAt(StoreOp first,
                                         ArrayRef<StoreOp> stores) {
  SmallVector<StoreOp, 4> record{first};
  for (StoreOp store :
       stores.drop_until([&](StoreOp other) { return other == first; }))
    if (store.getBuffer() == first.getBuffer() && isPlain(first) &&
        isPlain(store) && isShortStride(std::ssize(record) + 1) &&
        store.getIndex() == first.getIndex() + std::ssize(record))
      record.push_back(store);
  return record;
}

SmallVector<StoreOp, 4>
kernel::denseRecordOf(const Analysis &nest, const Access &store, int64_t axis) {
  std::optional<int64_t> stride = nest.strideOf(store, axis);
  for (StoreOp first : nest.stores)
    if (first.getBuffer() == store.buffer)
      if (auto record = recordAt(first, nest.stores);
          stride == std::ssize(record) &&
          llvm::is_contained(record, static_cast<Operation *>(store.op)))
        return record;
  return {};
}
