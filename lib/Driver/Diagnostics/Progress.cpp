//===- Progress.cpp - Showing long work on a terminal ---------------------===//

#include "Diagnostics/Progress.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"

#include <condition_variable>

using namespace thunderc;

Progress::Progress(std::string work, size_t steps) {
  if (!llvm::sys::Process::StandardErrIsDisplayed())
    return;
  printer = std::jthread([=, this](const std::stop_token &stop) {
    constexpr const char *clearLine = "\r\033[K";
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    int seconds = 0;
    while (!stopped.wait_for(lock, stop, std::chrono::seconds(1),
                             [&] { return stop.stop_requested(); })) {
      std::string count =
          steps ? llvm::formatv("{0} of {1}, ", done.load(), steps).str() : "";
      llvm::errs() << llvm::formatv("{0}{1}: {2}{3} s", clearLine, work, count,
                                    ++seconds)
                          .str();
    }
    if (seconds != 0)
      llvm::errs() << clearLine;
  });
}
