//===- Emit.h - Running LLVM's code generator -------------------*- C++ -*-===//

#ifndef THUNDERC_TARGET_EMIT_H
#define THUNDERC_TARGET_EMIT_H

#include "WideLoops.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Pass.h"
#include "llvm/Target/TargetMachine.h"

namespace thunderc {

/// On x86, leaves out LLVM's instruction schedulers. A wide vector's registers
/// then take turns, as they were emitted, which hides their latency. The
/// schedulers undo that, and made `erf` 28% slower and `exp` 10%.
class CodePasses final : public llvm::legacy::PassManager {
public:
  explicit CodePasses(const llvm::Triple &triple) : isX86(triple.isX86()) {}

  void add(llvm::Pass *pass) override {
    if (llvm::Pass *before = hideWideLoopsFrom(*pass))
      PassManager::add(before);
    if (isX86 && llvm::is_contained<llvm::AnalysisID>(
                     {&llvm::MachineSchedulerID, &llvm::PostMachineSchedulerID,
                      &llvm::PostRASchedulerID},
                     pass->getPassID()))
      delete pass;
    else
      PassManager::add(pass);
  }

private:
  bool isX86;
};

inline std::string emitCode(llvm::TargetMachine &target, llvm::Module &module,
                            llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  CodePasses passes(target.getTargetTriple());
  target.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return std::string(bytes);
}

} // namespace thunderc

#endif // THUNDERC_TARGET_EMIT_H
