//===- Build.cpp - The work on each input ---------------------------------===//

#include "Build.h"
#include "Reproducer.h"
#include "Workers.h"
#include "thunderc/Prims/Limits.h"

#include "llvm/Support/Threading.h"

#include <chrono>

using namespace thunderc;
using namespace thunderc::tool;

static llvm::Error checkSize(const Task &task, const llvm::MemoryBuffer &file) {
  if (file.getBufferSize() <= limits::fileBytes ||
      (!task.piped && !mayBeText(file.getBuffer())))
    return llvm::Error::success();
  return llvm::createStringError(
      "cannot read '" + task.input + "': an input has at most " +
      llvm::Twine(limits::fileBytes >> 20) + " MiB" +
      (isArchive(file.getBuffer()) ? " from a pipe; name the file" : ""));
}

static llvm::Error addFurtherEntries(const Flags &flags,
                                     llvm::SourceMgr &sources) {
  for (size_t index = 1; index < flags.entries.size(); ++index) {
    Task entry{flags.inputs[index], ""};
    auto file = entry.read();
    if (llvm::Error error = file ? checkSize(entry, **file) : file.takeError())
      return error;
    sources.AddNewSourceBuffer(std::move(*file), {});
  }
  return llvm::Error::success();
}

static Outcome::Status attempt(const Invocation &invocation, const Task &task,
                               const Stamps *stamps, const Options &options) {
  const Flags &flags = invocation.flags;
  auto conclude = [&](llvm::Error error) {
    if (!error)
      return Outcome::Compiled;
    options.diagnose({.message = toString(std::move(error))});
    return Outcome::Failed;
  };
  auto file = task.read();
  if (!file)
    return conclude(file.takeError());
  if (flags.repacks)
    return conclude(repack(**file, task.output, options.weights));
  if (llvm::Error error = checkSize(task, **file))
    return conclude(std::move(error));
  std::string key = stamps ? stamps->keyOf(**file) : "";
  if (stamps && stamps->isUpToDate(task, key))
    return Outcome::UpToDate;

  // Tuning may take minutes, so find out first that its results can be kept.
  if (options.tune)
    for (const std::string &path : invocation.outputsOf(task))
      if (llvm::Error error =
              path.empty() ? llvm::Error::success() : checkWritable(path, 1))
        return conclude(std::move(error));
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*file), {});
  if (llvm::Error error = addFurtherEntries(flags, sources))
    return conclude(std::move(error));
  if (flags.verified)
    return verify(sources, *flags.verified, options) ? Outcome::UpToDate
                                                     : Outcome::Failed;
  // LLVM's target remembers a module's retained globals by their addresses, and
  // would take those of the next input for them.
  std::optional<Compiled> compiled =
      compile(sources, invocation.cpus.front().clone(), options);
  if (!compiled)
    return Outcome::Failed;
  bool isStdoutTaken = llvm::is_contained<llvm::StringRef>(
      {task.output, flags.header, flags.report, flags.depfile, flags.savedCodes,
       flags.tune},
      "-");
  if (isStdoutTaken)
    llvm::errs() << compiled->explanation;
  else if (options.explain)
    if (llvm::Error error = writeText("-", compiled->explanation))
      return conclude(std::move(error));
  for (auto [path, text] : {std::tie(flags.savedCodes, compiled->codes),
                            std::tie(flags.tune, compiled->tuning)})
    if (!path.empty())
      if (llvm::Error error = writeText(path, text))
        return conclude(std::move(error));
  if (task.output.empty())
    return Outcome::Compiled;
  mlir::TimingScope writing(mlir::Timer(options.timer).nest("pack and write"));
  if (llvm::Error error =
          writeOutput(task.output, *compiled, options, flags.header))
    return conclude(std::move(error));
  if (stamps)
    stamps->record(task, key);
  return Outcome::Compiled;
}

static Outcome buildHere(const Invocation &invocation, const Task &task,
                         const Stamps *stamps) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
  Outcome outcome;
  Options options = invocation.options;
  options.diagnose = [&](const Diagnostic &diagnostic) {
    outcome.diagnostics.push_back(diagnostic);
  };
  // It prints the times when it goes.
  mlir::DefaultTimingManager times;
  times.setEnabled(invocation.flags.timesPasses);
  options.timer = times.getRootTimer();
  mlir::TimingScope all(options.timer);
  outcome.status = attempt(invocation, task, stamps, options);
  outcome.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  return outcome;
}

static Outcome afterDeath(const Invocation &invocation, const Task &task,
                          const std::string &cause) {
  bool isMemory = cause == outOfMemory;
  Diagnostic diagnostic{.message =
                            isMemory ? cause : "internal error: " + cause};
  llvm::Expected<std::string> script =
      writeReproducer(invocation, task, diagnostic.message);
  diagnostic.notes.push_back(
      {.severity = Diagnostic::Note,
       .message = script ? "to reproduce it, run `sh " + *script +
                               "`; a bug report should have that folder"
                         : "no reproducer: " + toString(script.takeError())});
  return {.status = isMemory ? Outcome::Failed : Outcome::Crashed,
          .diagnostics = {diagnostic}};
}

void tool::build(const Invocation &invocation, const Stamps *stamps,
                 llvm::function_ref<void(size_t, Outcome)> done) {
  auto work = [&](size_t index) {
    return formatJson(
        toJSON(buildHere(invocation, invocation.tasks[index], stamps)));
  };
  auto receive = [&](size_t index, llvm::Expected<std::string> reply,
                     double seconds) {
    llvm::Expected<Outcome> outcome =
        reply ? llvm::json::parse<Outcome>(*reply) : reply.takeError();
    if (outcome)
      return done(index, std::move(*outcome));
    Outcome death = afterDeath(invocation, invocation.tasks[index],
                               toString(outcome.takeError()));
    death.seconds = seconds;
    done(index, std::move(death));
  };
  unsigned jobs = invocation.flags.jobs;
  runInWorkers(invocation.tasks.size(),
               jobs ? jobs
                    : llvm::hardware_concurrency().compute_thread_count(),
               work, receive);
}
