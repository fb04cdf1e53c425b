//===- SortScratch.cpp - The memory that a GPU's sort works in ------------===//

#include "Gpu/Schedules/SortScratch.h"

#include "thunderc/Runtime/GpuSort.h"

using namespace thunderc;
using namespace thunderc::gpu_sort;

mlir::LogicalResult kernel::addScratch(ArgsortOp op) {
  BufferType keys = op.getKeys().getType();
  int64_t keyBytes = info(keys.getDtype()).bytes;
  int64_t longest = op.getLength().front().range().max;
  if (longest <= tileOf(keyBytes) &&
      !selects(keyBytes, longest, op.getCount().front().range().min))
    return mlir::success();
  if (!op.getOrder().getDefiningOp<AllocOp>())
    return op.emitError("on a GPU, this sort's order must be in the workspace");
  const Expr &total = keys.getLength();
  int64_t bytesPerKey =
      copiesOf(keyBytes) * entryBytes(keyBytes) + countBytesPerEntry;
  // One more, so that the scratch memory can be aligned.
  Expr length = total + 1 + ceilDiv(total * bytesPerKey, sizeof(int64_t));
  op.getOrder().setType(BufferType::get(op.getContext(), DType::I64, length));
  return mlir::success();
}
