//===- PackOperands.cpp - A contraction's left operand, ready for tiles ---===//

#include "Cpu/Schedules/Contraction.h"
#include "Builder/Packing.h"

#include "thunderc/Kernel/Constants.h"
#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_PACKOPERANDS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

namespace {
struct PackOperands : impl::PackOperandsBase<PackOperands> {
  void runOnOperation() override {
    Machine machine = Machine::read(getOperation());
    llvm::DenseSet<Value> constants = findConstantBuffers(getOperation());
    getOperation().walk([&](NestOp nest) {
      if (fillsConstant(nest, constants))
        return;
      Analysis analysis(nest);
      // The other layouts depend on where fusion will send the result.
      std::optional<Tiling> tiling = chooseTiling(analysis, machine, constants);
      if (tiling && !tiling->product.isDepthwise() &&
          !tiling->product.left.getDefiningOp<LoadOp>())
        packLeft(nest, *tiling, machine);
    });
  }
};
} // namespace
