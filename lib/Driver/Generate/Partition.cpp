//===- Partition.cpp - Kernels in modules of their own --------------------===//

#include "Generate/Partition.h"

#include "thunderc/Prims/Entry.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/SetVector.h"

using namespace thunderc;
using mlir::Operation;
namespace LLVM = mlir::LLVM;

/// Starting on a part costs about as much as compiling 100 ops.
static constexpr size_t minOpsPerPart = 600;
/// About 250 steps.
static constexpr size_t minOpsOfLongProgram = 3000;

size_t thunderc::countOps(Operation *root) {
  size_t count = 0;
  root->walk([&](Operation *) { ++count; });
  return count;
}

bool thunderc::isKernel(Operation *op) {
  auto function = dyn_cast<LLVM::LLVMFuncOp>(op);
  return function && !function.isExternal() && !entryOf(function);
}

bool thunderc::hasLongProgram(mlir::ModuleOp module) {
  return llvm::any_of(
      module.getOps<LLVM::LLVMFuncOp>(), [](LLVM::LLVMFuncOp function) {
        return !isKernel(function) && countOps(function) >= minOpsOfLongProgram;
      });
}

/// Gives a part the constants that it uses, and declares the functions.
static void declareImports(mlir::ModuleOp part,
                           const mlir::SymbolTable &symbols) {
  llvm::SmallSetVector<Operation *, 8> imports;
  part.walk([&](Operation *op) {
    mlir::FlatSymbolRefAttr name;
    if (auto call = dyn_cast<LLVM::CallOp>(op))
      name = call.getCalleeAttr();
    else if (auto address = dyn_cast<LLVM::AddressOfOp>(op))
      name = address.getGlobalNameAttr();
    Operation *symbol = name ? symbols.lookup(name.getAttr()) : nullptr;
    if (symbol && symbol->getParentOp() != part)
      imports.insert(symbol);
  });
  for (Operation *symbol : imports)
    part.push_back(isa<LLVM::LLVMFuncOp>(symbol) ? symbol->cloneWithoutRegions()
                                                 : symbol->clone());
}

std::vector<mlir::OwningOpRef<mlir::ModuleOp>>
thunderc::splitOffKernels(mlir::ModuleOp module) {
  mlir::SymbolTable symbols(module);
  auto kernels =
      llvm::filter_to_vector(module.getOps<LLVM::LLVMFuncOp>(), isKernel);
  bool takesAll = hasLongProgram(module);
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> parts;
  llvm::SmallVector<LLVM::LLVMFuncOp> pending;
  size_t left = countOps(module), ops = 0;
  for (LLVM::LLVMFuncOp kernel : kernels) {
    pending.push_back(kernel);
    ops += countOps(kernel);
    if ((ops < minOpsPerPart || left - ops < minOpsPerPart) &&
        !(takesAll && kernel == kernels.back()))
      continue;
    parts.emplace_back(mlir::ModuleOp::create(module.getLoc()));
    for (LLVM::LLVMFuncOp function : std::exchange(pending, {}))
      function->moveBefore(parts.back()->getBody(), parts.back()->end());
    left -= std::exchange(ops, 0);
  }
  if (parts.empty())
    return parts;

  for (LLVM::LLVMFuncOp kernel : kernels) {
    kernel.setLinkage(LLVM::Linkage::External);
    kernel.setVisibility_(LLVM::Visibility::Hidden);
  }
  declareImports(module, symbols);
  for (mlir::OwningOpRef<mlir::ModuleOp> &part : parts)
    declareImports(*part, symbols);
  return parts;
}
