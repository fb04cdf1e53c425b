//===- main.cpp - Runs single passes, for tests and debugging -------------===//

#include "thunderc/CodeGen/Passes.h"
#include "thunderc/Driver/Driver.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Prims/Passes.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  thunderc::registerDialects(registry);
  thunderc::prims::registerPrimsPasses();
  thunderc::kernel::registerKernelPasses();
  thunderc::registerCodeGenPasses();
  thunderc::registerPipelines();
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc, argv, "thunderc's dialects and passes\n", registry));
}
