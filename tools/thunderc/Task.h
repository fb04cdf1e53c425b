//===- Task.h - One input and its output ------------------------*- C++ -*-===//

#ifndef THUNDERC_TOOL_TASK_H
#define THUNDERC_TOOL_TASK_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace thunderc::tool {

struct Task {
  llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> read() const;

  /// Either may be `-`. The output is empty if there is none.
  std::string input, output;
  /// What came from a pipe, which could not be read again.
  std::shared_ptr<llvm::MemoryBuffer> piped = nullptr;
};

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_TASK_H
