//===- AddVersions.cpp - A nest for each range of a symbolic length -------===//

#include "Gpu/Schedules/Planners.h"

#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Version.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_ADDVERSIONS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// The plan for a short row gives it a warp, whose threads then take up to 64
/// steps. That for a long one gives it a block, and cuts it if it can.
static constexpr int64_t typicalShort = 256, longestShort = 2048;
static constexpr int64_t typicalLong = 4096;
/// Dependent reductions over a huge row run one after another, each on the
/// whole GPU. A row is huge from 32K elements if there are few, and however
/// many there are, from where a block's threads would add over 1,024 terms
/// each.
static constexpr int64_t typicalHuge = 16 << 20;
static constexpr int64_t hugeAmongFew = 32 << 10, fewRows = 32;
static constexpr int64_t hugeAmongMany = 1 << 20;

namespace {
/// The lengths above `floor`, up to the next tier's.
struct Tier {
  Expr floor;
  int64_t typical;
};
} // namespace

/// 1 or 0.
static Expr exceeds(const Expr &a, const Expr &b) {
  return min(max(a - b, 0), 1);
}

static std::optional<Choice> planFor(NestOp nest, int64_t typical,
                                     GpuAttr gpu) {
  mlir::OwningOpRef<NestOp> copy = nest.clone();
  Version{.typical = typical}.attachTo(*copy);
  return expectedToOptional(createScheduler(gpu)->choose(Analysis(*copy)));
}

static void addVersions(NestOp nest, GpuAttr gpu) {
  Analysis analysis(nest);
  AxisSet serial =
      analysis.isOrdered() ? analysis.orderedAxes() : analysis.reducedAxes();
  if (analysis.isCut || Version::of(nest).runs != 1 ||
      product(analysis.extents).isConstant() ||
      analysis.maxCount(serial) <= longestShort)
    return;
  std::optional<Choice> hinted =
      expectedToOptional(createScheduler(gpu)->choose(analysis));
  // Only these depend on the length.
  if (!hinted || !(analysis.isOrdered() ||
                   isa<GpuRowAttr, GpuColumnAttr>(hinted->schedule)))
    return;

  Expr length = analysis.sizeOf(serial);
  Expr rows = analysis.sizeOf(analysis.allAxes() & ~serial);
  SmallVector<Tier> candidates{
      {-1, typicalShort}, {longestShort, std::max(length.hint(), typicalLong)}};
  if (!analysis.isOrdered() && analysis.revisits(serial))
    candidates.push_back(
        {min(max(rows * (hugeAmongFew / fewRows), hugeAmongFew),
             hugeAmongMany) -
             1,
         typicalHuge});

  SmallVector<Tier> tiers;
  std::optional<Choice> last;
  auto shapeOf = [](const Choice &plan) {
    auto schedule = cast<GpuSchedule>(plan.schedule);
    return std::tuple(schedule.getKind(), schedule.getTeam(),
                      schedule.getUnroll(), plan.cut.has_value());
  };
  for (const Tier &tier : candidates) {
    if (provablyLessEqual(length, tier.floor))
      break;
    std::optional<Choice> plan = planFor(nest, tier.typical, gpu);
    if (!plan)
      break;
    if (provablyLess(tier.floor, length))
      tiers.clear();
    else if (last && shapeOf(*plan) == shapeOf(*last))
      continue;
    tiers.push_back(tier);
    last = plan;
  }
  if (tiers.empty() || (tiers.size() == 1 && length.isConstant()))
    return;

  mlir::OpBuilder b(nest);
  for (auto [index, tier] : llvm::enumerate(tiers)) {
    Expr runs = index == 0 ? 1 : exceeds(length, tier.floor);
    if (index + 1 < tiers.size())
      runs *= exceeds(tiers[index + 1].floor + 1, length);
    Version{runs, tier.typical}.attachTo(cast<NestOp>(b.clone(*nest)));
  }
  nest.erase();
}

namespace {
struct AddVersions : impl::AddVersionsBase<AddVersions> {
  void runOnOperation() override {
    GpuAttr gpu = gpuOf(getOperation());
    getOperation().walk([&](NestOp nest) { addVersions(nest, gpu); });
  }
};
} // namespace
