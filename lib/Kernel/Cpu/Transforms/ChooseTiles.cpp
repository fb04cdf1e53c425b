//===- ChooseTiles.cpp - Recording each product's register tile -----------===//

#include "Cpu/Schedules/Contraction.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Targets.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_CHOOSETILES
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

namespace {
struct ChooseTiles : impl::ChooseTilesBase<ChooseTiles> {
  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());
    getOperation().walk([&](NestOp nest) {
      if (nest.getTile() || nest.getSchedule() || fillsConstant(nest))
        return;
      Analysis analysis(nest);
      if (std::optional<Tiling> tiling = chooseTiling(analysis, cpu))
        nest.setTileAttr(tiling->tile);
    });
  }
};
} // namespace
