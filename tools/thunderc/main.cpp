//===- main.cpp - The compiler's command line -----------------------------===//

#include "Batch.h"
#include "Build.h"
#include "Depfile.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"

#include <chrono>

using namespace thunderc;
using namespace thunderc::tool;

/// Replaces each `@FILE` by the arguments in the file, as GCC does.
static std::vector<std::string> expandArguments(int argc, char **argv) {
  llvm::BumpPtrAllocator memory;
  llvm::SmallVector<const char *> arguments(argv + 1, argv + argc);
  llvm::cl::ExpansionContext expansion(memory,
                                       llvm::cl::TokenizeGNUCommandLine);
  if (llvm::Error error = expansion.expandResponseFiles(arguments))
    throw Failure{WrongUsage, toString(std::move(error))};
  return {arguments.begin(), arguments.end()};
}

static void write(const std::string &path, llvm::StringRef text) {
  if (llvm::Error error = writeText(path, text))
    throw Failure{Refused, toString(std::move(error))};
}

static Exit run(const Request &request, Console &console) {
  const Flags &flags = request.flags;
  auto start = std::chrono::steady_clock::now();
  std::string depfile = flags.depfile.empty() ? "" : makeDepfile(request);
  std::vector<Outcome> outcomes;
  if (request.isBatch) {
    outcomes = runBatch(request, console);
  } else {
    outcomes = {build(request, request.tasks.front())};
    for (const Diagnostic &diagnostic : outcomes.front().diagnostics)
      console.report(diagnostic);
  }
  std::chrono::duration<double> taken =
      std::chrono::steady_clock::now() - start;

  if (!flags.report.empty())
    write(flags.report,
          formatJson(makeReport(request.tasks, outcomes, taken.count()), 2));
  if (!llvm::all_of(outcomes, std::mem_fn(&Outcome::succeeded)))
    return Refused;
  if (!flags.depfile.empty())
    write(flags.depfile, depfile);
  return Written;
}

int main(int argc, char **argv) {
  Flags flags;
  Console console(flags);
  try {
    std::vector<Choice> choices;
    for (const LevelInfo &level : levels())
      choices.push_back({level.name.str(), level.description.str()});
    if (std::optional<Exit> status =
            parseCommandLine(expandArguments(argc, argv), choices, flags))
      return *status;
    if (!flags.listOperations)
      return run(Request(flags), console);
    printOperations(llvm::outs());
    return Written;
  } catch (const Failure &failure) {
    console.report({.message = failure.message});
    return failure.status;
  } catch (const std::exception &error) {
    console.report({.message = std::string("internal error: ") + error.what()});
    return Refused;
  }
}
