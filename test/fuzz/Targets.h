//===- Targets.h - What the fuzzers feed ------------------------*- C++ -*-===//
//
// Each function ends the process if the input shows a fault, and returns
// whether the input is worth mutating.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_FUZZ_TARGETS_H
#define THUNDERC_FUZZ_TARGETS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"

namespace thunderc::fuzz {

/// Imports text or JSON, and then the JSON that is printed for it.
bool readTrace(llvm::StringRef input);
/// Compiles a trace to loops, for a CPU and for CUDA.
bool compileTrace(llvm::StringRef input);
/// Binds a safetensors file to a small trace.
bool readWeights(llvm::StringRef input);
/// Binds an archive's program to its weights. The input is a ZIP file, or three
/// lines of JSON: the program, and the lists of its weights and its constants.
bool readArchive(llvm::StringRef input);
/// Reads a .npy file, writes it and reads it again.
bool readArray(llvm::StringRef input);

/// Reports a finding unless `holds`.
void expect(bool holds, const llvm::Twine &promise);
/// The path of a file in memory that holds `bytes` until the next call.
std::string fileWith(llvm::StringRef bytes);

} // namespace thunderc::fuzz

#endif // THUNDERC_FUZZ_TARGETS_H
