//===- JamRows.cpp - Reductions over all pairs, several at a time ---------===//

#include "Builder/NestBuilder.h"
#include "Cpu/Schedules/Contraction.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Targets.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_JAMROWS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// With two registers for each, their sums fill half of AVX2's.
static constexpr int64_t rowsAtOnce = 4;
/// A costlier term hides its loads.
static constexpr int64_t maxTermCost = 8;
/// Less does not repay the longer code.
static constexpr int64_t minRows = 32, minTerms = 32, minPositions = 1 << 20;

/// An axis along which a large operand is read again for each position.
static int64_t findRepeatingAxis(const Analysis &nest, CpuAttr cpu) {
  AxisSet reduced = nest.reducedAxes();
  for (int64_t axis : listOf(nest.allAxes() & ~reduced))
    for (const Access &load : nest.accesses)
      if (AxisSet axes = nest.axesOf(load.op);
          !contains(axes, axis) && (axes & reduced) != 0 &&
          nest.extents[axis].hint() >= minRows &&
          nest.footprint(load) > cpu.getL1Bytes() / 2)
        return axis;
  return -1;
}

static void jamRows(NestOp op, CpuAttr cpu) {
  Analysis nest(op);
  if (op.getTile() || op.getSchedule() || nest.reductions.size() != 1 ||
      nest.isOrdered() || nest.revisits(nest.reducedAxes()) ||
      nest.multipliesWords() || nest.cost(nest.reducedAxes()) > maxTermCost ||
      nest.count(nest.reducedAxes()) < minTerms ||
      nest.count(nest.allAxes()) < minPositions || fillsConstant(op))
    return;
  int64_t axis = findRepeatingAxis(nest, cpu);
  if (axis >= 0 && llvm::all_of(nest.stores, [&](StoreOp store) {
        return contains(nest.axesOf(store), axis);
      }))
    jam(op, axis, rowsAtOnce);
}

namespace {
struct JamRows : impl::JamRowsBase<JamRows> {
  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());
    getOperation().walk([&](NestOp nest) { jamRows(nest, cpu); });
  }
};
} // namespace
