//===- Reproducer.cpp - What a bug report needs ---------------------------===//

#include "Reproducer.h"
#include "thunderc/Loader/Printable.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace thunderc;
using namespace thunderc::tool;
using llvm::StringRef;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

static std::string forShell(StringRef argument) {
  return " '" + llvm::join(llvm::split(argument, '\''), R"('\'')") + "'";
}

/// The script runs in its own folder. It writes there, and reads what is too
/// large to copy from where it was.
static std::string relocated(StringRef option, StringRef value) {
  llvm::SmallString<128> file(value);
  if (option == "--entry") {
    auto [name, input] = value.split('=');
    return name.str() + "=" + relocated("--weights", input);
  }
  if (llvm::is_contained<StringRef>({"--header", "--save-codes", "--tune"},
                                    option))
    return path::filename(file).str();
  if (llvm::is_contained<StringRef>({"--weights", "--calibrate", "--codes",
                                     "--tune-inputs", "--tuning", "--verify",
                                     "--cuda-path"},
                                    option))
    std::ignore = fs::make_absolute(file);
  return file.str().str();
}

static std::string script(const Invocation &invocation, const Task &task,
                          StringRef failure) {
  const Flags &flags = invocation.flags;
  std::string text =
      "#!/bin/sh\n# thunderc " THUNDERC_VERSION ": " +
      printable(failure.split('\n').first) + "\n# It compiled for " +
      invocation.cpus.front().name() +
      ". In gdb, use `set follow-fork-mode child`.\n"
      "cd \"$(dirname \"$0\")\" && exec \"${THUNDERC:-thunderc}\"" +
      (flags.entries.empty() ? " input" : "");
  for (const auto &[option, value] : flags.significant)
    text += " " + option + (value ? forShell(relocated(option, *value)) : "");
  if (flags.cpu.empty() && flags.triple.empty() && !invocation.options.gpu)
    text += " --cpu" + forShell(invocation.cpus.front().name());
  if (!task.output.empty())
    text += " -o" + forShell(("output" + path::extension(task.output)).str());
  return text + "\n";
}

llvm::Expected<std::string> tool::writeReproducer(const Invocation &invocation,
                                                  const Task &task,
                                                  StringRef failure) {
  auto input = task.read();
  if (!input)
    return input.takeError();
  llvm::SmallString<128> folder;
  if (std::error_code error =
          fs::createUniqueDirectory("thunderc-reproducer", folder))
    return llvm::errorCodeToError(error);
  // Others have no business with the trace.
  std::ignore = fs::setPermissions(folder, fs::owner_all);
  std::string file = (folder + "/run.sh").str();
  llvm::Error error =
      writeText((folder + "/input").str(), (*input)->getBuffer());
  if (!error)
    error = writeText(file, script(invocation, task, failure));
  if (!error)
    return file;
  std::ignore = fs::remove_directories(folder);
  return error;
}
