//===- Build.h - The work on each input -------------------------*- C++ -*-===//

#ifndef THUNDERC_TOOL_BUILD_H
#define THUNDERC_TOOL_BUILD_H

#include "Outcome.h"
#include "Stamps.h"

namespace thunderc::tool {

/// Does the tasks in other processes, so that this one can report however those
/// end. `done` gets each one's index. With `stamps`, it skips what is up to
/// date.
void build(const Invocation &invocation, const Stamps *stamps,
           llvm::function_ref<void(size_t, Outcome)> done);

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_BUILD_H
