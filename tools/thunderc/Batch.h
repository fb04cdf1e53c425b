//===- Batch.h - Many inputs into one folder --------------------*- C++ -*-===//

#ifndef THUNDERC_TOOL_BATCH_H
#define THUNDERC_TOOL_BATCH_H

#include "Console.h"
#include "Outcome.h"

namespace thunderc::tool {

/// Returns an outcome for each task, whose diagnostics it has shown.
std::vector<Outcome> runBatch(const Invocation &invocation, Console &console);

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_BATCH_H
