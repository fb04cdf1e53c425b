//===- VersionTiles.cpp - A tile for each range of a product's rows -------===//

#include "Gpu/Transforms/Launches.h"

#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/TensorProduct.h"
#include "thunderc/Kernel/Version.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_VERSIONTILES
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

namespace {
/// The sizes `from` here up to the next tier's.
struct Tier {
  int64_t from, typical;
};
} // namespace

/// Some tokens to decode, a prompt, and a batch of prompts.
static constexpr Tier tiers[] = {{0, 16}, {49, 256}, {1025, 8192}};

/// The rows or columns of the step's first product, if just one is symbolic.
static std::optional<Expr> findFreeSize(Operation *step, GpuAttr gpu) {
  for (NestOp nest : nestsOf(step)) {
    if (!isa_and_present<GpuTensorCoreAttr>(nest.getScheduleAttr()))
      continue;
    Analysis analysis(nest);
    TensorProduct product = *TensorProduct::of(analysis, gpu);
    Expr rows = product.sizeOf(product.rows);
    Expr columns = product.sizeOf(product.columns);
    if (rows.isConstant() == columns.isConstant())
      break;
    return rows.isConstant() ? columns : rows;
  }
  return std::nullopt;
}

static bool haveOneTile(Operation *a, Operation *b) {
  return llvm::all_of_zip(nestsOf(a), nestsOf(b), [](NestOp x, NestOp y) {
    auto first = dyn_cast<GpuTensorCoreAttr>(x.getScheduleAttr()),
         second = dyn_cast<GpuTensorCoreAttr>(y.getScheduleAttr());
    return !first || (first.getRows() == second.getRows() &&
                      first.getColumns() == second.getColumns());
  });
}

static void addVersions(Operation *step, GpuAttr gpu) {
  std::optional<Expr> size = findFreeSize(step, gpu);
  if (!size || Version::of(step).runs != 1)
    return;
  // One image has many pixels, so a batch of them never has few rows.
  int64_t smallest =
      size->substitute([](const Atom &symbol) -> std::optional<Expr> {
            return std::max<int64_t>(symbol.lhs.hint(), 1);
          })
          .hint();

  mlir::OpBuilder b(step);
  SmallVector<std::pair<Operation *, int64_t>> versions;
  for (const Tier &tier : tiers) {
    if (&tier + 1 != std::end(tiers) && (&tier + 1)->from <= smallest)
      continue;
    if (!versions.empty() && provablyLess(*size, tier.from))
      break;
    Operation *copy = b.clone(*step);
    scheduleTogether(
        copy, gpu,
        std::min(std::max(tier.typical, smallest), size->range().max));
    if (!versions.empty() && haveOneTile(versions.back().first, copy))
      copy->erase();
    else
      versions.emplace_back(copy, tier.from);
  }
  step->erase();

  auto reaches = [&](size_t index) {
    return index == 0 ? 1
           : index == versions.size()
               ? 0
               : min(max(*size - versions[index].second + 1, 0), 1);
  };
  for (auto [index, version] : llvm::enumerate(versions))
    for (NestOp nest : nestsOf(version.first))
      Version{.runs = reaches(index) - reaches(index + 1)}.attachTo(nest);
}

namespace {
struct VersionTiles : impl::VersionTilesBase<VersionTiles> {
  void runOnOperation() override {
    GpuAttr gpu = gpuOf(getOperation());
    SmallVector<Operation *> steps;
    getOperation().walk([&](Operation *op) {
      if (isa<NestOp, LaunchOp>(op) && !isa<LaunchOp>(op->getParentOp()))
        steps.push_back(op);
    });
    for (Operation *step : steps)
      addVersions(step, gpu);
  }
};
} // namespace
