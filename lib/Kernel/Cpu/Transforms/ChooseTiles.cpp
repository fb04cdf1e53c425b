//===- ChooseTiles.cpp - Recording each product's register tile -----------===//
//
// A weight is packed for a tile's width. So that it is stored once, all the
// products by one weight, in any entry, agree on how that is done.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Schedules/Contraction.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Targets.h"

#include "llvm/ADT/IntEqClasses.h"

#include <deque>
#include <map>

namespace thunderc::kernel {
#define GEN_PASS_DEF_CHOOSETILES
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// A smaller weight may as well be packed in several ways.
static constexpr int64_t minSharedBytes = 16 << 10;

namespace {
struct Site {
  explicit Site(NestOp op) : nest(op) {}

  Analysis nest;
  std::optional<Tiling> tiling;
};
} // namespace

static int64_t sizeInBytes(Value buffer) {
  return bufferType(buffer).getBytes().hint();
}

/// The weight that a constant buffer has most of its values from, or null.
static mlir::Attribute weightBehind(Value buffer) {
  while (buffer && buffer.getDefiningOp<AllocOp>()) {
    auto store = llvm::find_if(buffer.getUsers(), llvm::IsaPred<StoreOp>);
    if (store == buffer.user_end())
      return nullptr;
    Value largest;
    for (Value source : Effects(store->getParentOp()).reads)
      if (source != buffer &&
          (!largest || sizeInBytes(source) > sizeInBytes(largest)))
        largest = source;
    buffer = largest;
  }
  auto weight = buffer ? buffer.getDefiningOp<WeightOp>() : nullptr;
  return weight ? weight.getNameAttr() : nullptr;
}

/// The loads of large constants among an operand's.
static SmallVector<Access> weightLoads(const Product &product, Value operand) {
  if (!product.isConstant(operand))
    return {};
  return llvm::filter_to_vector(product.loadsOf(operand), [](Access load) {
    return sizeInBytes(load.buffer) >= minSharedBytes;
  });
}

/// The width that its weights are packed for, or 0 if they are not.
static int64_t packedWidth(const Tiling &tiling) {
  return tiling.product.isConstant(tiling.product.rights.front())
             ? tiling.width()
             : 0;
}

/// Takes the width that costs the products least, each relative to its best.
static void agreeOnWidth(ArrayRef<Site *> sites, CpuAttr cpu) {
  if (llvm::all_equal(llvm::map_range(
          sites, [](Site *site) { return packedWidth(*site->tiling); })))
    return;
  std::map<int64_t, llvm::MapVector<Site *, Tiling>> byWidth;
  for (Site *site : sites)
    for (Tiling &tiling : listTilings(site->nest, cpu))
      if (completeEstimate(tiling, cpu)) {
        Tiling &best =
            byWidth[packedWidth(tiling)].insert({site, tiling}).first->second;
        if (tiling.cycles < best.cycles)
          best = tiling;
      }
  auto cost = [&](const auto &choice) {
    double total = choice.second.size() == sites.size() ? 0 : INFINITY;
    for (const auto &[site, tiling] : choice.second)
      total += tiling.cycles / site->tiling->cycles;
    return total;
  };
  auto best = std::ranges::min_element(byWidth, {}, cost);
  for (auto &[site, tiling] : best->second)
    site->tiling = tiling;
}

/// Whether a call may have so few rows that it waits for a weight's bytes.
static bool waitsForMemory(const Tiling &tiling, CpuAttr cpu) {
  constexpr int64_t maxRows = 16;
  const Product &product = tiling.product;
  int64_t rows = 1;
  for (int64_t axis : product.rows)
    rows *= product.nest->extents[axis].asConstant().value_or(1);
  Value right = product.rights.front();
  return rows <= maxRows && product.isConstant(right) &&
         bytesOf(product, right) > 2 * cpu.getL1Bytes() &&
         tiling.width() % panelSections == 0 &&
         product.allowsSections(product.findPanelLoad(0));
}

static int64_t chooseSections(ArrayRef<Site *> sites, CpuAttr cpu) {
  // A weight that is also multiplied as its transpose would be packed twice.
  llvm::DenseMap<mlir::Attribute, bool> isAlongColumns;
  for (Site *site : sites) {
    const Product &product = site->tiling->product;
    for (Value right : product.rights)
      for (const Access &load : weightLoads(product, right))
        if (auto weight = load.buffer.getDefiningOp<WeightOp>()) {
          bool is = site->nest.strideOf(load, product.axis) == 1;
          if (isAlongColumns.try_emplace(weight.getNameAttr(), is)
                  .first->second != is)
            return 0;
        }
  }
  return llvm::any_of(
             sites,
             [&](Site *site) { return waitsForMemory(*site->tiling, cpu); })
             ? panelSections
             : 1;
}

/// The sites that share weights, directly or through others.
static SmallVector<SmallVector<Site *>> groupByWeight(std::deque<Site> &sites) {
  llvm::IntEqClasses classes(sites.size());
  llvm::DenseMap<mlir::Attribute, unsigned> firstUsers;
  for (auto [number, site] : llvm::enumerate(sites)) {
    const Product &product = site.tiling->product;
    SmallVector<Access> loads = weightLoads(product, product.left);
    for (Value right : product.rights)
      loads.append(weightLoads(product, right));
    for (const Access &load : loads)
      if (mlir::Attribute weight = weightBehind(load.buffer))
        classes.join(number,
                     firstUsers.try_emplace(weight, number).first->second);
  }
  classes.compress();
  SmallVector<SmallVector<Site *>> groups(classes.getNumClasses());
  for (auto [number, site] : llvm::enumerate(sites))
    groups[classes[number]].push_back(&site);
  return groups;
}

namespace {
struct ChooseTiles : impl::ChooseTilesBase<ChooseTiles> {
  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());
    std::deque<Site> sites;
    getOperation().walk([&](NestOp nest) {
      if (nest.getTile() || nest.getSchedule() || fillsConstant(nest))
        return;
      Site &site = sites.emplace_back(nest);
      site.tiling = chooseTiling(site.nest, cpu);
      if (!site.tiling)
        sites.pop_back();
    });
    for (ArrayRef<Site *> group : groupByWeight(sites)) {
      agreeOnWidth(group, cpu);
      int64_t sections = chooseSections(group, cpu);
      for (Site *site : group) {
        RegisterTileAttr tile = site->tiling->tile;
        site->nest.op().setTileAttr(RegisterTileAttr::get(
            tile.getContext(), tile.getAxis(), tile.getLanes(),
            tile.getVectors(), tile.getRows(), tile.getDot(), sections));
      }
    }
  }
};
} // namespace
