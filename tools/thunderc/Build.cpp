//===- Build.cpp - The work on one input ----------------------------------===//

#include "Build.h"

#include <chrono>

using namespace thunderc;
using namespace thunderc::tool;

static Outcome::Status attempt(const Request &request, const Task &task,
                               const Stamps *stamps, const Options &options) {
  const Flags &flags = request.flags;
  auto conclude = [&](llvm::Error error) {
    if (!error)
      return Outcome::Compiled;
    options.diagnose({.message = toString(std::move(error))});
    return Outcome::Failed;
  };
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(task.input);
  if (!file)
    return conclude(llvm::createStringError("cannot read '" + task.input +
                                            "': " + file.getError().message()));
  if (flags.repacks)
    return conclude(repack(**file, task.output, options.weights));
  std::string key = stamps ? stamps->keyOf(**file) : "";
  if (stamps && stamps->isUpToDate(task, key))
    return Outcome::UpToDate;

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*file), {});
  if (flags.verified)
    return verify(sources, *flags.verified, options) ? Outcome::UpToDate
                                                     : Outcome::Failed;
  // LLVM's target remembers a module's retained globals by their addresses, and
  // would take those of the next input for them.
  std::optional<Compiled> compiled =
      compile(sources, request.cpus.front().clone(), options);
  if (!compiled)
    return Outcome::Failed;
  bool isStdoutTaken = llvm::is_contained<llvm::StringRef>(
      {task.output, flags.header, flags.report, flags.depfile}, "-");
  (isStdoutTaken ? llvm::errs() : llvm::outs()) << compiled->explanation;
  if (task.output.empty())
    return Outcome::Compiled;
  if (llvm::Error error =
          writeOutput(task.output, *compiled, options, flags.header))
    return conclude(std::move(error));
  if (stamps)
    stamps->record(task, key);
  return Outcome::Compiled;
}

Outcome tool::build(const Request &request, const Task &task,
                    const Stamps *stamps) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  Outcome outcome;
  Options options = request.options;
  options.diagnose = [&](const Diagnostic &diagnostic) {
    outcome.diagnostics.push_back(diagnostic);
  };
  try {
    outcome.status = attempt(request, task, stamps, options);
  } catch (const std::exception &error) {
    options.diagnose(
        {.message = std::string("internal error: ") + error.what()});
  }
  outcome.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return outcome;
}
