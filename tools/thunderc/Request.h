//===- Request.h - What the options ask for ---------------------*- C++ -*-===//

#ifndef THUNDERC_TOOL_REQUEST_H
#define THUNDERC_TOOL_REQUEST_H

#include "CommandLine.h"
#include "thunderc/Driver/Driver.h"

namespace thunderc::tool {

struct Task {
  llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> read() const;

  /// Either may be `-`. The output is empty if there is none.
  std::string input, output;
  /// What came from a pipe, which could not be read again.
  std::shared_ptr<llvm::MemoryBuffer> piped = nullptr;
};

struct Request {
  /// Throws a Failure if the flags make no sense together, or if the weights
  /// cannot be read. Nothing has been written by then.
  explicit Request(const Flags &flags);

  /// The task's output, and the files that go with it.
  std::vector<std::string> outputsOf(const Task &task) const;
  /// The files that the weights come from, shards included.
  std::vector<std::string> dataPaths() const;
  /// What every task reads besides its input: weights, then further entries and
  /// programs.
  std::vector<std::string> sharedInputs() const;

  const Flags &flags;
  bool isBatch;
  Options options;
  /// The best comes first.
  std::vector<Cpu> cpus;
  std::vector<Task> tasks;
};

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_REQUEST_H
