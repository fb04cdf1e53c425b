//===- SortScratch.cpp - The memory that a GPU's sort works in ------------===//

#include "Gpu/Schedules/Planners.h"

#include "thunderc/Runtime/GpuSort.h"

using namespace thunderc;
using namespace thunderc::gpu_sort;

mlir::LogicalResult kernel::addSortScratch(CallOp op) {
  SortCall sort(op);
  BufferType keys = bufferType(sort.keys);
  int64_t keyBytes = info(keys.getDtype()).bytes;
  int64_t longest = sort.length.range().max;
  if (longest <= tileOf(keyBytes) &&
      !selects(keyBytes, longest, sort.count.range().min))
    return mlir::success();
  if (!sort.order.getDefiningOp<AllocOp>())
    return op.emitError("on a GPU, this sort's order must be in the workspace");
  const Expr &total = keys.getLength();
  int64_t bytesPerKey =
      copiesOf(keyBytes) * entryBytes(keyBytes) + countBytesPerEntry;
  // One more, so that the scratch memory can be aligned.
  Expr length = total + 1 + ceilDiv(total * bytesPerKey, sizeof(int64_t));
  sort.order.setType(BufferType::get(op.getContext(), DType::I64, length));
  return mlir::success();
}
