//===- CoarsenWindows.cpp - Several windows to a GPU's thread -------------===//

#include "Builder/NestBuilder.h"
#include "Gpu/Schedules/Planners.h"

#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Version.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_COARSENWINDOWS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// The windows of one thread. Eight of 3 by 3 take 30 loads in place of 72.
static constexpr int64_t maxWindows = 8;
/// Bounds the straight code, and the registers for its loads: four of 7 by 7.
static constexpr int64_t maxTerms = 200;

/// Whether a step along the axis moves some load by less than its window.
static bool windowsOverlap(const Analysis &nest, int64_t axis) {
  return llvm::any_of(nest.accesses, [&](const Access &access) {
    std::optional<Expr> step = access.index().strideOf(axis);
    if (access.isStore || !step || *step == 0)
      return false;
    return llvm::any_of(listOf(nest.reducedAxes()), [&](int64_t tap) {
      std::optional<Expr> stride = access.index().strideOf(tap);
      return stride &&
             llvm::any_of(
                 llvm::seq<int64_t>(1, nest.extents[tap].hint()),
                 [&](int64_t taps) { return *stride * taps == *step; });
    });
  });
}

/// The count up to `limit` that computes the fewest windows twice, and then the
/// largest such. It is at least half of `limit`.
static int64_t chooseCount(const Expr &extent, int64_t limit) {
  limit = std::min(limit, extent.hint());
  auto repeated = [&](int64_t count) { return mod(-extent, count).hint(); };
  int64_t best = limit;
  for (int64_t count = limit; 2 * count >= limit && count > 1; --count)
    if (repeated(count) < repeated(best))
      best = count;
  return best;
}

static void coarsen(NestOp nest, GpuAttr gpu) {
  Analysis analysis(nest);
  AxisSet window = analysis.reducedAxes();
  if (window == 0 || analysis.isOrdered() || analysis.revisits(window) ||
      analysis.maxCount(window) != analysis.count(window) ||
      rewritesItsInput(nest))
    return;
  std::optional<Choice> plan =
      expectedToOptional(createScheduler(gpu)->choose(analysis));
  if (!plan || plan->cut || !isa<GpuColumnAttr, GpuRowAttr>(plan->schedule) ||
      cast<GpuSchedule>(plan->schedule).getTeam() != 1)
    return;
  int64_t lanes = plan->schedule.getLanes();
  AxisSet parallel = analysis.allAxes() & ~window;
  int64_t limit =
      std::min({maxWindows, maxTerms / (analysis.count(window) * lanes),
                analysis.count(parallel) / lanes / gpu.getBusyThreads()});

  // Neighbouring threads take the innermost axis, and share through the cache.
  SmallVector<int64_t> axes = listOf(parallel);
  const auto *axis = llvm::find_if(axes, [&](int64_t candidate) {
    return candidate != axes.back() && candidate != plan->schedule.getAxis() &&
           windowsOverlap(analysis, candidate);
  });
  if (axis == axes.end())
    return;
  Expr extent = analysis.extents[*axis];
  int64_t count = chooseCount(extent, limit);
  if (count < 2)
    return;

  Exprs extents(analysis.extents);
  extents[*axis] = ceilDiv(extent, count);
  NestBuilder builder(nest, nest.getLoc(), extents);
  // The last group reaches back over the one before, and stores the same again.
  Exprs positions = builder.axes;
  positions[*axis] = min(positions[*axis] * count, extent - count);
  for (int64_t copy = 0; copy < count; ++copy, positions[*axis] += 1)
    builder.inlineBody(nest, positions);
  // A symbolic axis may be shorter than one group.
  Expr fits = min(max(extent - count + 1, 0), 1);
  Version{.runs = fits}.attachTo(builder.finish());
  if (fits == 1)
    nest.erase();
  else
    Version{.runs = 1 - fits}.attachTo(nest);
}

namespace {
struct CoarsenWindows : impl::CoarsenWindowsBase<CoarsenWindows> {
  void runOnOperation() override {
    GpuAttr gpu = gpuOf(getOperation());
    getOperation().walk([&](NestOp nest) { coarsen(nest, gpu); });
  }
};
} // namespace
