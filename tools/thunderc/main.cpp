//===- main.cpp - The compiler's command line -----------------------------===//

#include "Batch.h"
#include "Build.h"
#include "Depfile.h"
#include "Workers.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Process.h"

#include <chrono>
#include <csignal>

using namespace thunderc;
using namespace thunderc::tool;

/// Replaces each `@FILE` by the arguments in the file, as GCC does.
static std::vector<std::string> expandArguments(int argc, char **argv,
                                                Flags &flags) {
  llvm::BumpPtrAllocator memory;
  llvm::SmallVector<const char *> arguments(argv + 1, argv + argc);
  for (llvm::StringRef argument : arguments)
    if (argument.consume_front("@"))
      flags.responseFiles.push_back(argument.str());
  llvm::cl::ExpansionContext expansion(memory,
                                       llvm::cl::TokenizeGNUCommandLine);
  if (llvm::Error error = expansion.expandResponseFiles(arguments))
    throw Failure{WrongUsage, toString(std::move(error))};
  return {arguments.begin(), arguments.end()};
}

static void require(llvm::Error error) {
  if (error)
    throw Failure{Refused, toString(std::move(error))};
}

static Outcome runAlone(const Invocation &invocation, Console &console,
                        size_t depfileBytes) {
  // These are written last, when the old output is gone.
  const Flags &flags = invocation.flags;
  if (!flags.depfile.empty())
    require(checkWritable(flags.depfile, depfileBytes));
  if (!flags.report.empty())
    require(checkWritable(flags.report, 1));
  Outcome outcome;
  build(invocation, /*stamps=*/nullptr,
        [&](size_t, Outcome ending) { outcome = std::move(ending); });
  for (const Diagnostic &diagnostic : outcome.diagnostics)
    console.report(diagnostic);
  return outcome;
}

static Exit run(const Invocation &invocation, Console &console) {
  const Flags &flags = invocation.flags;
  auto start = std::chrono::steady_clock::now();
  std::string depfile = flags.depfile.empty() ? "" : makeDepfile(invocation);
  std::vector<Outcome> outcomes =
      invocation.isBatch
          ? runBatch(invocation, console)
          : std::vector{runAlone(invocation, console, depfile.size())};
  std::chrono::duration<double> taken =
      std::chrono::steady_clock::now() - start;

  if (!flags.report.empty())
    require(writeText(
        flags.report,
        formatJson(makeReport(invocation.tasks, outcomes, taken.count()), 2)));
  if (!invocation.isBatch && outcomes.front().status == Outcome::Crashed)
    return InternalError;
  if (!llvm::all_of(outcomes, std::mem_fn(&Outcome::succeeded)))
    return Refused;
  if (!flags.depfile.empty())
    require(writeText(flags.depfile, depfile));
  return Written;
}

static Exit runCommand(int argc, char **argv) {
  Flags flags;
  Console console(flags);
  try {
    std::vector<Choice> choices;
    for (const LevelInfo &level : levels())
      choices.push_back({level.name.str(), level.description.str()});
    if (std::optional<Exit> status = parseCommandLine(
            expandArguments(argc, argv, flags), choices, flags))
      return *status;
    if (!flags.listOperations)
      return run(Invocation(flags), console);
    std::string table;
    llvm::raw_string_ostream stream(table);
    printOperations(stream);
    require(writeText("-", table));
    return Written;
  } catch (const Failure &failure) {
    console.report({.message = failure.message});
    return failure.status;
  } catch (const std::bad_alloc &) {
    console.report({.message = outOfMemory.str()});
    return Refused;
  } catch (const std::exception &error) {
    console.report({.message = std::string("internal error: ") + error.what()});
    return InternalError;
  }
}

int main(int argc, char **argv) {
  // A write that fails is an error like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::ignore = llvm::sys::Process::FixupStandardFileDescriptors();
  Exit status = runCommand(argc, argv);
  // LLVM's destructors take a millisecond, and abort if stderr is a closed
  // pipe.
  fflush(stdout);
  std::_Exit(status);
}
