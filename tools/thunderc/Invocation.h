//===- Invocation.h - What the options ask for ------------------*- C++ -*-===//

#ifndef THUNDERC_TOOL_INVOCATION_H
#define THUNDERC_TOOL_INVOCATION_H

#include "CommandLine.h"
#include "Task.h"
#include "thunderc/Driver/Driver.h"

namespace thunderc::tool {

struct Invocation {
  /// Throws a Failure if the flags make no sense together, or if the weights
  /// cannot be read. Nothing has been written by then.
  explicit Invocation(const Flags &flags);

  /// The task's output, and the files that go with it.
  std::vector<std::string> outputsOf(const Task &task) const;
  /// The files of weights with their shards, and of samples, codes and tuning.
  std::vector<std::string> dataPaths() const;
  /// What every task reads besides its input: those, then further entries, and
  /// the executables that do the work.
  std::vector<std::string> sharedInputs() const;

  const Flags &flags;
  bool isBatch;
  Options options;
  /// The best comes first.
  std::vector<Cpu> cpus;
  std::vector<Task> tasks;
};

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_INVOCATION_H
