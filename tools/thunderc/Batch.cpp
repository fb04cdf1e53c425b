//===- Batch.cpp - Many inputs into one folder ----------------------------===//

#include "Batch.h"
#include "Build.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using namespace thunderc::tool;
namespace fs = llvm::sys::fs;

static void createFolder(const std::string &folder) {
  std::error_code error =
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::all_all);
  if (!error && !fs::is_directory(folder))
    error = std::make_error_code(std::errc::not_a_directory);
  if (error)
    throw Failure{Refused,
                  "cannot create '" + folder + "': " + error.message()};
}

std::vector<Outcome> tool::runBatch(const Invocation &invocation,
                                    Console &console) {
  createFolder(invocation.flags.output);
  const std::vector<Task> &tasks = invocation.tasks;
  Stamps stamps(invocation);
  std::vector<Outcome> outcomes(tasks.size());
  size_t ended = 0, skipped = 0, failed = 0;

  auto done = [&](size_t index, Outcome ending) {
    Outcome &outcome = outcomes[index] = std::move(ending);
    for (Diagnostic &diagnostic : outcome.diagnostics) {
      if (diagnostic.file.empty())
        diagnostic.file = tasks[index].input;
      console.report(diagnostic);
    }
    skipped += outcome.status == Outcome::UpToDate;
    failed += !outcome.succeeded();
    console.showProgress(
        llvm::formatv("[{0}/{1}{2}] {3}", ++ended, tasks.size(),
                      failed ? llvm::formatv(", {0} failed", failed).str() : "",
                      tasks[index].input)
            .str());
  };
  console.showProgress(llvm::formatv("[0/{0}]", tasks.size()).str());
  build(invocation, &stamps, done);
  console.summarize(llvm::formatv("{0} compiled, {1} up to date, {2} failed",
                                  ended - skipped - failed, skipped, failed)
                        .str(),
                    /*isImportant=*/failed != 0);
  return outcomes;
}
