//===- AddVersions.cpp - A nest for each range of a symbolic length -------===//

#include "Gpu/Schedules/Reduction.h"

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

static bool dependsOnLength(ScheduleKind kind) {
  return llvm::is_contained({ScheduleKind::Row, ScheduleKind::Column,
                             ScheduleKind::Scan, ScheduleKind::Scatter},
                            kind);
}

static std::optional<Plan> planFor(NestOp nest, int64_t typical,
                                   const Machine &machine) {
  mlir::OwningOpRef<NestOp> copy = nest.clone();
  Version{.typical = typical}.attachTo(*copy);
  return llvm::expectedToOptional(choosePlan(Analysis(*copy), machine));
}

static void addVersions(NestOp nest, const Machine &machine) {
  Analysis analysis(nest);
  AxisSet serial =
      analysis.isOrdered() ? analysis.orderedAxes() : analysis.reducedAxes();
  if (analysis.isCut || Version::of(nest).runs != 1 ||
      product(analysis.extents).isConstant() ||
      analysis.most(serial) <= longestShort)
    return;
  std::optional<Plan> hinted =
      llvm::expectedToOptional(choosePlan(analysis, machine));
  if (!hinted || !dependsOnLength(hinted->kind))
    return;

  Expr length = sizeOf(analysis, serial);
  Expr rows = sizeOf(analysis, analysis.allAxes() & ~serial);
  SmallVector<Tier> candidates{
      {-1, typicalShort}, {longestShort, std::max(length.hint(), typicalLong)}};
  if (!analysis.isOrdered() && analysis.revisits(serial))
    candidates.push_back(
        {min(max(rows * (hugeAmongFew / fewRows), hugeAmongFew),
             hugeAmongMany) -
             1,
         typicalHuge});

  SmallVector<Tier> tiers;
  std::optional<Plan> last;
  auto shapeOf = [](const Plan &plan) {
    return std::tuple(plan.kind, plan.team, plan.block, plan.pieces != 0);
  };
  for (const Tier &tier : candidates) {
    if (provablyLessEqual(length, tier.floor))
      break;
    std::optional<Plan> plan = planFor(nest, tier.typical, machine);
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
    Machine machine = Machine::read(getOperation());
    getOperation().walk([&](NestOp nest) { addVersions(nest, machine); });
  }
};
} // namespace
