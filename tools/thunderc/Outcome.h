//===- Outcome.h - How the work on one input ended --------------*- C++ -*-===//

#ifndef THUNDERC_TOOL_OUTCOME_H
#define THUNDERC_TOOL_OUTCOME_H

#include "Invocation.h"

namespace thunderc::tool {

struct Outcome {
  enum Status : uint8_t { Compiled, UpToDate, Failed, Crashed };

  bool succeeded() const { return status <= UpToDate; }

  Status status = Failed;
  std::vector<Diagnostic> diagnostics;
  double seconds = 0;
};

llvm::json::Value toJSON(const Outcome &outcome);
bool fromJSON(const llvm::json::Value &value, Outcome &outcome,
              llvm::json::Path path);

/// For --report. There is an outcome for each task.
llvm::json::Value makeReport(llvm::ArrayRef<Task> tasks,
                             llvm::ArrayRef<Outcome> outcomes, double seconds);

/// In ASCII, so that it is as safe on a terminal as in a file. With an indent
/// of 0 it is one line.
std::string formatJson(const llvm::json::Value &value, unsigned indent = 0);

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_OUTCOME_H
