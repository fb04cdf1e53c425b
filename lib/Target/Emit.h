//===- Emit.h - Running LLVM's code generator -------------------*- C++ -*-===//

#ifndef THUNDERC_TARGET_EMIT_H
#define THUNDERC_TARGET_EMIT_H

#include "llvm/Target/TargetMachine.h"

namespace thunderc {

std::string emitCode(llvm::TargetMachine &target, llvm::Module &module,
                     llvm::CodeGenFileType type);

} // namespace thunderc

#endif // THUNDERC_TARGET_EMIT_H
