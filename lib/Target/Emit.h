//===- Emit.h - Running LLVM's code generator -------------------*- C++ -*-===//

#ifndef THUNDERC_TARGET_EMIT_H
#define THUNDERC_TARGET_EMIT_H

#include "llvm/ADT/SmallString.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Target/TargetMachine.h"

namespace thunderc {

inline std::string emitCode(llvm::TargetMachine &target, llvm::Module &module,
                            llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  target.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return std::string(bytes);
}

} // namespace thunderc

#endif // THUNDERC_TARGET_EMIT_H
