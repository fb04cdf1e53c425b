//===- ConstantBuffers.cpp - What is computed at compile time -------------===//

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Prims/Weights.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// A constant may be this much larger than what it is computed from. That
/// leaves room for padding and Winograd's transforms, but not for a broadcast
/// that would fill the library.
static constexpr double maxGrowth = 8, freeBytes = 16 << 20;

bool kernel::isConstantBuffer(Value buffer) {
  auto alloc = buffer.getDefiningOp<AllocOp>();
  auto data = buffer.getDefiningOp<DataOp>();
  return buffer.getDefiningOp<WeightOp>() || (alloc && alloc.getConstant()) ||
         (data && data.getConstant());
}

bool kernel::fillsConstant(Operation *step) {
  return isa<KernelStep>(step) &&
         llvm::any_of(Effects(step).writes, isConstantBuffer);
}

bool kernel::isWorthKeeping(Value buffer, ArrayRef<Value> sources) {
  double limit = freeBytes;
  for (Value source : sources)
    limit +=
        maxGrowth * static_cast<double>(bufferType(source).getBytes().hint());
  Expr bytes = bufferType(buffer).getBytes();
  return bytes.isConstant() && static_cast<double>(bytes.hint()) <= limit;
}

void kernel::markIfConstant(NestOp nest) {
  Effects effects(nest);
  Value buffer = effects.writes.front();
  if (!effects.reads.empty() && llvm::all_of(effects.reads, isConstantBuffer) &&
      !prims::namesSymbols(nest) &&
      isWorthKeeping(buffer, effects.reads.getArrayRef()))
    buffer.getDefiningOp<AllocOp>().setConstant(true);
}
