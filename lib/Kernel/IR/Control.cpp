//===- Control.cpp - Loops and branches of the kernel dialect -------------===//

#include "thunderc/Kernel/Control.h"

#include "thunderc/Kernel/Version.h"

using namespace thunderc;
using namespace thunderc::kernel;
using mlir::LogicalResult;

#define GET_OP_CLASSES
#include "thunderc/Kernel/Control.cpp.inc"

static LogicalResult verifyPredicate(Operation *op, Value buffer) {
  if (buffer.getType() != BufferType::get(op->getContext(), DType::Bool, 1))
    return op->emitOpError("needs a buffer of one bool");
  return mlir::success();
}

LogicalResult IfOp::verify() { return verifyPredicate(*this, getPredicate()); }

LogicalResult LaunchOp::verify() {
  auto steps = getBody()->without_terminator();
  auto threadsOf = [](Operation &step) {
    auto nest = dyn_cast<NestOp>(step);
    auto schedule =
        nest ? dyn_cast_if_present<GpuSchedule>(nest.getScheduleAttr())
             : nullptr;
    return schedule ? schedule.getThreads() : 0;
  };
  auto isForCpu = [](Operation &step) {
    auto nest = dyn_cast<NestOp>(step);
    return nest && isa_and_present<CpuSchedule>(nest.getScheduleAttr());
  };
  if (!steps.empty() && !getPrologue() && llvm::all_of(steps, isForCpu))
    return mlir::success();
  if (steps.empty() || threadsOf(*steps.begin()) == 0 ||
      !llvm::all_equal(llvm::map_range(steps, threadsOf)))
    return emitOpError(
        "needs a CPU's nests, or a GPU's whose blocks have the same threads");
  if (!llvm::all_equal(llvm::map_range(
          steps, [](Operation &step) { return Version::of(&step).runs; })))
    return emitOpError("needs nests that run in the same calls");
  return mlir::success();
}

LogicalResult RepeatOp::verify() {
  if (getCount().value_or(ArrayRef<Expr>()).size() + (getDone() ? 1 : 0) != 1)
    return emitOpError("needs either a bool or one count");
  ValueRange swapped = getSwapped();
  for (size_t k = 0; k < swapped.size(); k += 2)
    if (k + 1 == swapped.size() ||
        swapped[k].getType() != swapped[k + 1].getType())
      return emitOpError("needs pairs of equal buffers to swap");
  return getDone() ? verifyPredicate(*this, getDone()) : mlir::success();
}

void kernel::forEachBlock(Operation *function,
                          function_ref<void(mlir::Block &)> visit) {
  for (mlir::Region &region : function->getRegions())
    for (mlir::Block &block : region) {
      for (Operation &step : block)
        if (isa<IfOp, RepeatOp>(step))
          forEachBlock(&step, visit);
      visit(block);
    }
}
