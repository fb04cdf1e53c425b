//===- Stamps.h - Which outputs are up to date ------------------*- C++ -*-===//
//
// The stamp of DIR/a.so is DIR/.thunderc/a.so.stamp. It holds a hash of all
// that went into the output, and one of the output, so a stamp that is stale,
// torn or missing only costs a compilation.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_TOOL_STAMPS_H
#define THUNDERC_TOOL_STAMPS_H

#include "Invocation.h"

namespace thunderc::tool {

class Stamps {
public:
  explicit Stamps(const Invocation &invocation);

  /// Covers the input, the options, the weights, the CPU and the compiler.
  std::string keyOf(const llvm::MemoryBuffer &input) const;
  bool isUpToDate(const Task &task, llvm::StringRef key) const;
  void record(const Task &task, llvm::StringRef key) const;

private:
  std::string stampFor(const Task &task, llvm::StringRef key) const;

  const Invocation &invocation;
  /// The part of the key that all inputs share.
  std::string setting;
};

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_STAMPS_H
