//===- Workers.h - Tasks in forked processes --------------------*- C++ -*-===//

#ifndef THUNDERC_TOOL_WORKERS_H
#define THUNDERC_TOOL_WORKERS_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace thunderc::tool {

/// One way for a process to die.
constexpr llvm::StringLiteral outOfMemory = "out of memory";

/// Calls `work` for each task below `tasks`, in up to `processes` copies of
/// this one, which must have no other thread. `done` runs here as each task
/// ends. It gets the line that `work` returned, or how the process died, and
/// the seconds since the task began. Other tasks do not notice a death.
void runInWorkers(
    size_t tasks, size_t processes,
    llvm::function_ref<std::string(size_t)> work,
    llvm::function_ref<void(size_t, llvm::Expected<std::string>, double)> done);

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_WORKERS_H
