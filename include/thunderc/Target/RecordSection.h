//===- RecordSection.h - The program that a library came from ---*- C++ -*-===//

#ifndef THUNDERC_TARGET_RECORDSECTION_H
#define THUNDERC_TARGET_RECORDSECTION_H

#include "llvm/Support/Error.h"

namespace llvm {
class Module;
} // namespace llvm

namespace thunderc {

/// Adds a section that holds `record`, compressed. Nothing at run time reads
/// it.
void addRecordSection(llvm::Module &module, llvm::StringRef record);

/// Reads it from the library's file, and runs none of the library's code.
llvm::Expected<std::string> readRecordSection(llvm::StringRef path);

} // namespace thunderc

#endif // THUNDERC_TARGET_RECORDSECTION_H
