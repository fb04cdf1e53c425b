//===- Prepare.cpp - The program that packs weights -----------------------===//

#include "Weights/Prepare.h"

#include "thunderc/CodeGen/Passes.h"
#include "thunderc/Kernel/Constants.h"
#include "thunderc/Kernel/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace thunderc;

/// One for all targets: it runs on any host, and gives the same bytes there.
static constexpr llvm::StringLiteral baselineCpu = "x86-64-v2";

Prepare thunderc::setAside(mlir::ModuleOp module) {
  auto prepare = module.lookupSymbol<mlir::ModuleOp>(kernel::prepareModuleName);
  if (prepare)
    prepare->remove();
  return prepare;
}

namespace {
struct SetAside
    : mlir::PassWrapper<SetAside, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SetAside)

  explicit SetAside(Prepare &prepare) : prepare(prepare) {}
  llvm::StringRef getName() const override { return "SetAside"; }
  void runOnOperation() override { prepare = setAside(getOperation()); }

  Prepare &prepare;
};
} // namespace

std::unique_ptr<mlir::Pass> thunderc::createSetAside(Prepare &prepare) {
  return std::make_unique<SetAside>(prepare);
}

llvm::Expected<Cpu> thunderc::lowerPrepare(mlir::ModuleOp prepare,
                                           bool optimize) {
  Cpu cpu = cantFail(Cpu::create(baselineCpu));
  cpu.machine().write(prepare);
  mlir::PassManager passes(prepare.getContext());
  passes.enableVerifier(false);
  if (optimize)
    passes.addPass(kernel::createFuseKernels());
  passes.addPass(kernel::createSplitReductions());
  passes.addPass(kernel::createScheduleKernels());
  passes.addPass(kernel::createPlanMemory());
  if (optimize)
    passes.addPass(kernel::createShareKernels());
  passes.addPass(createEmitCpu());
  if (failed(passes.run(prepare)))
    return llvm::createStringError("cannot compile the packing of weights");
  return cpu;
}
