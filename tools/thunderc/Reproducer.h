//===- Reproducer.h - What a bug report needs -------------------*- C++ -*-===//

#ifndef THUNDERC_TOOL_REPRODUCER_H
#define THUNDERC_TOOL_REPRODUCER_H

#include "Invocation.h"

namespace thunderc::tool {

/// Makes a folder in $TMPDIR with the task's input and a script that compiles
/// it as the invocation does. Returns the script's path.
llvm::Expected<std::string> writeReproducer(const Invocation &invocation,
                                            const Task &task,
                                            llvm::StringRef failure);

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_REPRODUCER_H
