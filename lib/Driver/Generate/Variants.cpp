//===- Variants.cpp - One program for several CPUs ------------------------===//

#include "Generate/Variants.h"
#include "Generate/Partition.h"

using namespace thunderc;
using mlir::ModuleOp;

void thunderc::renameKernels(ModuleOp variant, llvm::StringRef cpu) {
  mlir::SymbolTableCollection tables;
  mlir::SymbolUserMap users(tables, variant);
  for (auto kernel : variant.getOps<mlir::SymbolOpInterface>())
    if (isKernel(kernel)) {
      auto name = mlir::StringAttr::get(variant.getContext(),
                                        kernel.getName() + "." + cpu);
      users.replaceAllUsesWith(kernel, name);
      kernel.setName(name);
    }
}
