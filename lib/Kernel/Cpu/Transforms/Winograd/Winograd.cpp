//===- Winograd.cpp - 3x3 convolutions with fewer multiplications ---------===//

#include "Cpu/Schedules/Contraction.h"
#include "Cpu/Transforms/Winograd/Guard.h"
#include "Cpu/Transforms/Winograd/Rewrite.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Targets.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_WINOGRAD
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;
using namespace thunderc::kernel::winograd;

/// The points of F(2, 3) and F(4, 3). The latter round several times less than
/// the usual 1 and 2 do, and their powers are exact.
static constexpr double pairsOfTwo[] = {1}, pairsOfFour[] = {0.625, 1.5};
/// With fewer channels, the transforms have no whole vectors.
static constexpr int64_t minChannels = 16;
/// Of the direct convolution's time. Winograd's rounds worse, so it has to be
/// clearly faster. A guard takes time too.
static constexpr double maxShare = 0.85, maxGuardedShare = 0.7;
/// With a guard the library holds both forms of a weight, so only small ones
/// are transformed. Their layers have many pixels, and gain the most.
static constexpr int64_t maxGuardedWeightBytes = 1 << 20;
/// The epilogue's code is repeated for each pixel of a patch.
static constexpr int64_t maxRepeatedCost = 1200;

/// Whether it is a 3x3 convolution with stride 1, of a variable image by a
/// constant filter.
static bool isCandidate(const Product &product, ArrayRef<SlidingAxes> windows) {
  auto isPlain = [&](const SlidingAxes &window) {
    return window.stride == 1 && window.dilation == 1 &&
           product.nest->extents[window.tap] == 3 &&
           llvm::is_contained(product.rows, window.place);
  };
  Value filter = product.rights.front();
  Expr outputs = product.sizeOf(product.axis);
  Expr terms = product.sizeOf(product.terms);
  return windows.size() == 2 && llvm::all_of(windows, isPlain) &&
         product.rights.size() == 1 && !product.isDepthwise() &&
         outputs.hint() >= minChannels && terms.hint() >= 9 * minChannels &&
         prims::dtypeOf(filter) == DType::F32 && product.isConstant(filter) &&
         !product.isConstant(product.left) &&
         (product.sizeOf(product.outer) * terms * outputs).isConstant();
}

/// A filter that is stored in fewer bits would most likely fail the guard.
static bool isWorthGuarding(const Product &product) {
  Value filter = product.rights.front();
  auto isWide = [](const Access &load) { return load.dtype() == DType::F32; };
  return llvm::all_of(product.loadsOf(filter), isWide) &&
         bytesOf(product, filter) <= maxGuardedWeightBytes;
}

/// Moves the nest into the `then` of a new branch, with a copy in its `else`.
static void moveIntoBranch(NestOp nest, Value condition) {
  mlir::OpBuilder b(nest);
  auto branch = IfOp::create(b, nest.getLoc(), condition);
  for (mlir::Region &region : branch->getRegions())
    IfOp::ensureTerminator(region, b, nest.getLoc());
  mlir::OpBuilder::atBlockBegin(branch.getBody(1)).clone(*nest);
  nest->moveBefore(branch.getBody(0)->getTerminator());
}

static void tryWinograd(NestOp nest, CpuAttr cpu, bool isGuarded) {
  Analysis analysis(nest);
  std::optional<Tiling> tiling = chooseTiling(analysis, cpu);
  if (!tiling)
    return;
  const Product &product = tiling->product;
  SmallVector<SlidingAxes> windows = findWindows(analysis, product.left);
  if (!isCandidate(product, windows) ||
      (isGuarded && !isWorthGuarding(product)))
    return;

  double lowest = isGuarded ? maxGuardedShare : maxShare;
  std::optional<Rewrite> best;
  for (Transform transform : {Transform{pairsOfTwo}, Transform{pairsOfFour}}) {
    Rewrite candidate(nest, product, windows, transform);
    double share = candidate.estimateShare(tiling->arithmetic);
    int64_t pixels = transform.outputs() * transform.outputs();
    if (share < lowest &&
        analysis.cost(analysis.allAxes()) * pixels <= maxRepeatedCost) {
      lowest = share;
      best.emplace(candidate);
    }
  }
  if (!best)
    return;
  if (isGuarded)
    moveIntoBranch(nest, addGuard(product, windows, best->transform.outputs()));
  best->apply();
}

namespace {
struct Winograd : impl::WinogradBase<Winograd> {
  using Base::Base;

  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());
    getOperation().walk([&](NestOp nest) { tryWinograd(nest, cpu, guarded); });
  }
};
} // namespace
