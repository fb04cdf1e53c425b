//===- Variants.cpp - One program for several CPUs ------------------------===//

#include "Generate/Variants.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace thunderc;
using mlir::ModuleOp;
namespace LLVM = mlir::LLVM;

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
