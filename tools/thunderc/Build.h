//===- Build.h - The work on one input --------------------------*- C++ -*-===//

#ifndef THUNDERC_TOOL_BUILD_H
#define THUNDERC_TOOL_BUILD_H

#include "Outcome.h"
#include "Stamps.h"

namespace thunderc::tool {

/// With `stamps`, it skips a task that is up to date.
Outcome build(const Request &request, const Task &task,
              const Stamps *stamps = nullptr);

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_BUILD_H
