//===- Summary.cpp - A kernel in a few words and numbers ------------------===//

#include "thunderc/Kernel/Summary.h"
#include "thunderc/Kernel/Analysis.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Prims/Ops.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace thunderc;
using namespace thunderc::kernel;

SmallVector<Operation *> kernel::kernelsOf(Operation *root) {
  SmallVector<Operation *> kernels;
  root->walk([&](Operation *op) {
    if (isa<KernelStep>(op))
      kernels.push_back(op);
  });
  return kernels;
}

StringRef kernel::kindOf(Operation *kernel) {
  auto step = dyn_cast<KernelStep>(kernel);
  return step ? step.getKind() : kernel->getName().stripDialect();
}

StringRef kernel::operationName(Operation *op) {
  if (auto elementwise = dyn_cast<prims::ElementwiseOp>(op))
    return info(elementwise.getFunction()).name;
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getFactor() ? "dot" : stringifyCombiner(reduce.getCombiner());
  if (auto load = dyn_cast<LoadOp>(op))
    return load.getPositions().empty() ? "" : "gather";
  return isa<prims::ConvertOp, prims::BitcastOp>(op) ? "cast" : "";
}

/// The few that take most of the time, in their order.
static SmallVector<StringRef> mainOperations(NestOp nest) {
  constexpr size_t most = 4;
  llvm::SmallMapVector<StringRef, int64_t, 8> weights;
  for (Operation &op : *nest.getBody())
    if (StringRef name = operationName(&op); !name.empty())
      weights[name] = isa<ReduceOp, LoadOp>(op) ? INT64_MAX : costOf(&op);
  if (weights.empty())
    return {nest.getOps<LoadOp>().empty() ? "fill" : "copy"};
  while (weights.size() > most)
    weights.erase(
        llvm::min_element(llvm::reverse(weights), llvm::less_second())->first);
  return llvm::to_vector(llvm::make_first_range(weights));
}

/// A launch goes by its nest of the most positions.
static Operation *representative(Operation *kernel) {
  auto launch = dyn_cast<LaunchOp>(kernel);
  if (!launch)
    return kernel;
  return *llvm::max_element(launch.getOps<NestOp>(), [](NestOp a, NestOp b) {
    return product(a.getExtents()).hint() < product(b.getExtents()).hint();
  });
}

ArrayRef<Expr> kernel::sizesOfWork(Operation *kernel) {
  return cast<KernelStep>(representative(kernel)).getWorkSizes();
}

Expr kernel::hasSizes(Operation *kernel) {
  Expr has = 1;
  for (const Expr &size : sizesOfWork(kernel))
    has *= min(max(size + 1, 0), 1);
  return has;
}

std::string kernel::describeWork(Operation *kernel) {
  kernel = representative(kernel);
  SmallVector<StringRef> words;
  if (auto nest = dyn_cast<NestOp>(kernel))
    words = mainOperations(nest);
  if (Effects effects(kernel); !effects.writes.empty())
    words.push_back(info(bufferType(effects.writes.front()).getDtype()).name);
  std::string sizes =
      llvm::join(llvm::map_range(sizesOfWork(kernel),
                                 [](const Expr &size) {
                                   return size.isConstant() ? size.str() : "N";
                                 }),
                 "x");
  if (!sizes.empty())
    words.push_back(sizes);
  return llvm::join(words, "_");
}

static Expr bytesMoved(Operation *kernel, bool isWritten) {
  llvm::SmallMapVector<Value, Expr, 8> elements;
  if (auto counts = cast<KernelStep>(kernel).countElements(isWritten)) {
    for (auto &[buffer, count] : *counts)
      elements[buffer] += count;
  } else {
    Effects effects(kernel);
    for (Value buffer : isWritten ? effects.writes : effects.reads)
      elements[buffer] = bufferType(buffer).getLength();
  }
  Expr bytes;
  for (auto &[buffer, count] : elements) {
    BufferType type = bufferType(buffer);
    bytes += min(count, type.getLength()) * info(type.getDtype()).bytes;
  }
  return bytes;
}

Expr kernel::bytesRead(Operation *kernel) { return bytesMoved(kernel, false); }

Expr kernel::bytesWritten(Operation *kernel) {
  return bytesMoved(kernel, true);
}

Expr kernel::flopsOf(Operation *kernel) {
  Expr total;
  for (const auto &[op, flops] : cast<KernelStep>(kernel).countFlops())
    total += flops;
  return total;
}
