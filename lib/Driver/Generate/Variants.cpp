//===- Variants.cpp - One program for several CPUs ------------------------===//

#include "Generate/Variants.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace thunderc;
using mlir::ModuleOp;
namespace LLVM = mlir::LLVM;

Pipeline::Pipeline(mlir::MLIRContext &context, mlir::TimingScope &timing)
    : shaping(&context), folding(&context), scheduling(&context) {
  // thunderc-opt verifies after every pass; here that would double their time.
  for (mlir::PassManager *passes : {&shaping, &folding, &scheduling}) {
    passes->enableVerifier(false);
    passes->enableTiming(timing);
  }
}

mlir::LogicalResult Pipeline::run(llvm::ArrayRef<ModuleOp> variants) {
  auto runEach = [&](mlir::PassManager &passes) {
    return llvm::all_of(variants, [&](ModuleOp variant) {
      return succeeded(passes.run(variant));
    });
  };
  if (!runEach(shaping))
    return mlir::failure();
  ModuleOp first = variants.front();
  for (ModuleOp other : variants.drop_front())
    first.push_back(other);
  mlir::LogicalResult folded = folding.run(first);
  for (ModuleOp other : variants.drop_front())
    other->remove();
  return mlir::success(succeeded(folded) && runEach(scheduling));
}

void thunderc::renameKernels(ModuleOp variant, llvm::StringRef cpu) {
  llvm::DenseMap<llvm::StringRef, mlir::StringAttr> names;
  for (auto function : variant.getOps<LLVM::LLVMFuncOp>())
    if (function.getLinkage() == LLVM::Linkage::Internal) {
      auto name = mlir::StringAttr::get(variant.getContext(),
                                        function.getName() + "." + cpu);
      names[function.getName()] = name;
      function.setSymNameAttr(name);
    }
  variant.walk([&](mlir::Operation *op) {
    if (auto call = dyn_cast<LLVM::CallOp>(op); call && call.getCallee())
      if (mlir::StringAttr name = names.lookup(*call.getCallee()))
        call.setCallee(name.strref());
    if (auto address = dyn_cast<LLVM::AddressOfOp>(op))
      if (mlir::StringAttr name = names.lookup(address.getGlobalName()))
        address.setGlobalName(name.strref());
  });
}
