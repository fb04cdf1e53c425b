//===- Compile.cpp - LLVM's optimiser and code generator ------------------===//

#include "Emit.h"
#include "Masks.h"

#include "thunderc/Target/Cpu.h"

#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar.h"

using namespace thunderc;

void Cpu::optimize(llvm::Module &module) const {
  module.setTargetTriple(target->getTargetTriple());
  module.setDataLayout(target->createDataLayout());
  std::string width = std::to_string(vectorBytes() * 8);
  for (llvm::Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr(llvm::Attribute::NoUnwind);
    function.setUWTableKind(llvm::UWTableKind::Async);
    function.addFnAttr("prefer-vector-width", width);
    // Scratch arrays are larger than a stack's guard page.
    function.addFnAttr("probe-stack", "inline-asm");
  }

  // This level is for a long function that only starts kernels. The passes
  // below would take quadratic time on it, and keep addresses alive across its
  // calls.
  if (target->getOptLevel() == llvm::CodeGenOptLevel::None)
    return;

  // The standard pipelines take several times as long, and find nothing more.
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(
      target->getTargetIRAnalysis()));
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createInstructionCombiningPass());
  passes.add(llvm::createLICMPass());
  passes.run(module);
  if (vectorBytes() < 64)
    llvm::for_each(module, simplifyMasks);
}

std::string Cpu::compile(llvm::Module &module,
                         llvm::CodeGenFileType type) const {
  return emitCode(*target, module, type);
}
