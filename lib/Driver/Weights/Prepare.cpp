//===- Prepare.cpp - The program that packs weights -----------------------===//

#include "Weights/Prepare.h"
#include "Pipeline.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Targets.h"

using namespace thunderc;

Prepare thunderc::setAside(mlir::ModuleOp module) {
  auto prepare = module.lookupSymbol<mlir::ModuleOp>(kernel::prepareModuleName);
  if (prepare)
    prepare->remove();
  return prepare;
}

llvm::Expected<Cpu> thunderc::lowerPrepare(mlir::ModuleOp prepare,
                                           bool optimize) {
  Cpu cpu = cantFail(Cpu::create(baselineCpu));
  prepare->setAttr(kernel::targetAttrName, cpu.describe(prepare.getContext()));
  if (failed(runPreparePipeline(prepare, optimize)))
    return llvm::createStringError("cannot compile the packing of weights");
  return cpu;
}
