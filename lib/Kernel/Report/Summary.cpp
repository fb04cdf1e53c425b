//===- Summary.cpp - A kernel in a few words and figures ------------------===//

#include "thunderc/Kernel/Summary.h"
#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Kernel/Attention.h"
#include "thunderc/Kernel/Control.h"
#include "thunderc/Prims/Ops.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace thunderc;
using namespace thunderc::kernel;

bool kernel::isKernel(Operation *step) {
  return isa<NestOp, AttentionOp, ArgsortOp, GemmOp>(step);
}

SmallVector<Operation *> kernel::kernelsOf(Operation *root) {
  SmallVector<Operation *> kernels;
  root->walk([&](Operation *op) {
    if (isKernel(op))
      kernels.push_back(op);
  });
  return kernels;
}

StringRef kernel::kindOf(Operation *kernel) {
  if (auto nest = dyn_cast<NestOp>(kernel); nest && nest.getScheduleAttr())
    return stringifyScheduleKind(nest.getScheduleAttr().getKind());
  return isa<ArgsortOp>(kernel) ? "sort" : kernel->getName().stripDialect();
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

Exprs kernel::sizesOfWork(Operation *kernel) {
  kernel = representative(kernel);
  if (auto nest = dyn_cast<NestOp>(kernel))
    return Exprs(nest.getExtents());
  if (auto attention = dyn_cast<AttentionOp>(kernel))
    return Exprs(attention.getMap().getSizes());
  if (auto gemm = dyn_cast<GemmOp>(kernel))
    return Exprs(gemm.getSizes());
  return Exprs(cast<ArgsortOp>(kernel).getLength());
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

static Expr positionsOf(ArrayRef<Expr> extents, AxisSet axes) {
  Expr positions = 1;
  for (int64_t axis : listOf(axes))
    positions *= extents[axis];
  return positions;
}

static Expr positionsOf(NestOp nest, AxisSet axes) {
  // The pieces along axis 0 share out the axis that is cut.
  if (nest.getCut() && contains(axes, static_cast<int64_t>(*nest.getCut())))
    axes &= ~only(0);
  return positionsOf(nest.getExtents(), axes);
}

static Expr bytesMoved(Operation *kernel, bool isWritten) {
  llvm::SmallMapVector<Value, Expr, 8> elements;
  if (auto nest = dyn_cast<NestOp>(kernel)) {
    Analysis analysis(nest);
    for (const Access &access : analysis.accesses)
      if (access.isStore == isWritten)
        elements[access.buffer] +=
            positionsOf(nest, analysis.axesOf(access.op));
  } else if (auto op = dyn_cast<AttentionOp>(kernel)) {
    Value buffers[] = {op.getQueries(), op.getKeys(), op.getValues(),
                       op.getResult(), op.getMask()};
    for (auto [k, buffer] : llvm::enumerate(buffers))
      if (buffer && (k == AttentionOp::Result) == isWritten)
        elements[buffer] += positionsOf(op.getMap().getSizes(),
                                        op.getMap().getIndices()[k].axes());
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

static Expr flopsOfAttention(AttentionOp op) {
  // A score is scaled, compared, shifted, exponentiated and summed.
  constexpr int64_t softmaxFlops = 5;
  Expr scores =
      op.sizeOf(AttentionOp::Row) * op.sizeOf(AttentionOp::Key) *
      product(op.getMap().getSizes().drop_front(AttentionOp::FirstBatch));
  return floorDiv(scores, op.getCausal() ? 2 : 1) *
         (2 * (op.sizeOf(AttentionOp::Depth) + op.sizeOf(AttentionOp::Column)) +
          softmaxFlops);
}

SmallVector<std::pair<Operation *, Expr>> kernel::flopsByOp(Operation *kernel) {
  if (auto attention = dyn_cast<AttentionOp>(kernel))
    return {{kernel, flopsOfAttention(attention)}};
  if (auto gemm = dyn_cast<GemmOp>(kernel))
    return {{kernel, 2 * product(gemm.getSizes())}};
  auto nest = dyn_cast<NestOp>(kernel);
  if (!nest)
    return {};

  Analysis analysis(nest);
  SmallVector<std::pair<Operation *, Expr>> flops;
  for (Operation &op : *nest.getBody()) {
    auto elementwise = dyn_cast<prims::ElementwiseOp>(op);
    auto reduce = dyn_cast<ReduceOp>(op);
    auto store = dyn_cast<StoreOp>(op);
    bool computes =
        reduce || (store && store.getCombiner()) ||
        (elementwise && elementwise.getFunction() != Function::Where);
    if (!computes ||
        !is(prims::dtypeOf(store ? op.getOperand(0) : op.getResult(0)), Floats))
      continue;
    flops.emplace_back(&op, positionsOf(nest, reduce ? analysis.allAxes()
                                                     : analysis.axesOf(&op)) *
                                (reduce && reduce.getFactor() ? 2 : 1));
  }
  return flops;
}

Expr kernel::flopsOf(Operation *kernel) {
  Expr total;
  for (const auto &[op, flops] : flopsByOp(kernel))
    total += flops;
  return total;
}
