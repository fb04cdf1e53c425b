//===- Conflicts.cpp - Options that make no sense together ----------------===//

#include "Conflicts.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <map>

using namespace thunderc;
using namespace thunderc::tool;
using llvm::StringRef;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

void tool::forbid(bool isWrong, const llvm::Twine &message) {
  if (isWrong)
    throw Failure{WrongUsage, message.str()};
}

static void checkTuning(const Invocation &invocation, StringRef option) {
  const Options &options = invocation.options;
  forbid(options.gpu.has_value(),
         option + " is for a CPU; leave it out with --target cuda");
  forbid(invocation.cpus.size() > 1, option +
                                         " is for one CPU, but --cpu names " +
                                         llvm::Twine(invocation.cpus.size()) +
                                         "; build a library for each");
  forbid(!options.optimize,
         option + " chooses schedules for optimised kernels; leave out -O0");
  forbid(options.emit < Level::Kernels,
         option + " needs kernels, and --emit=" + invocation.flags.emit +
             " stops before there are any");
}

void tool::checkCombination(const Invocation &invocation) {
  const Flags &flags = invocation.flags;
  const Options &options = invocation.options;
  enum Mode : uint8_t { Batch = 1, Verify = 2, Repack = 4 };
  struct Restricted {
    llvm::StringLiteral name;
    bool isGiven;
    /// Those that it works in, besides compiling one input.
    int modes = 0;
  };
  const Restricted restricted[] = {
      {"--verify", flags.verified.has_value(), Verify | Repack},
      {"--repack", flags.repacks, Repack},
      {"--header", options.header},
      {"--entry", !flags.entries.empty(), Verify},
      {"--name", flags.name.has_value()},
      {"--calibrate", !flags.samples.empty()},
      {"--save-codes", !flags.savedCodes.empty()},
      {"--tune", !flags.tune.empty()},
      {"--tuning", !flags.tuning.empty()},
      {"--explain", flags.explains},
      {"--report", !flags.report.empty(), Batch}};
  for (const auto &[name, isGiven, modes] : restricted) {
    if (!isGiven)
      continue;
    forbid(invocation.isBatch && !(modes & Batch),
           name + " takes one input, not a batch");
    forbid(flags.verified && !(modes & Verify), "--verify excludes " + name);
    forbid(flags.repacks && !(modes & Repack), "--repack excludes " + name);
  }

  forbid(!flags.entries.empty() && options.emit == Level::Json,
         "--emit=json takes one input, not --entry");
  forbid(!flags.quantize.empty() && (flags.repacks || !options.optimize),
         "--quantize excludes --repack and -O0");
  if (!flags.tune.empty() || !flags.tuning.empty())
    checkTuning(invocation, flags.tune.empty() ? "--tuning" : "--tune");
  bool isLibrary = options.emit == Level::Library;
  forbid(flags.output.empty() && isLibrary && !flags.verified && !flags.repacks,
         "name the library to write with -o");
  forbid(
      options.header && !isLibrary,
      "--header goes with a library, an object or an archive, which -o names");
  forbid(flags.externalWeights && isLibrary && flags.output == "-",
         "--external-weights needs a file as the output");
  forbid(flags.externalWeights && options.format != Format::SharedLibrary,
         "--external-weights needs a shared library; an object or an archive "
         "holds its weights");
  forbid(!flags.depfile.empty() &&
             (flags.output.empty() || flags.output == "-"),
         "--depfile needs a file as the output");
}

/// The same for all paths to a file, whether or not that exists yet.
static std::string canonical(StringRef file) {
  llvm::SmallString<128> result;
  StringRef folder =
      path::has_parent_path(file) ? path::parent_path(file) : ".";
  if (fs::real_path(folder, result))
    result = folder;
  path::append(result, path::filename(file));
  path::remove_dots(result);
  return result.str().str();
}

void tool::checkNothingIsLost(const Invocation &invocation) {
  const Flags &flags = invocation.flags;
  std::map<fs::UniqueID, std::pair<StringRef, bool>> inputs;
  const std::vector<std::string> weights = invocation.dataPaths();
  for (const auto *list : {&flags.inputs, &weights, &flags.responseFiles})
    for (const std::string &file : *list)
      if (fs::UniqueID id;
          !fs::getUniqueID(file == "-" ? "/dev/stdin" : file, id))
        inputs[id] = {file, list != &flags.inputs};

  std::vector<std::string> outputs{flags.report, flags.depfile};
  for (const Task &task : invocation.tasks)
    llvm::append_range(outputs, invocation.outputsOf(task));
  llvm::StringSet<> written;
  for (const std::string &output : outputs) {
    fs::file_status status;
    bool exists = output != "-" && !fs::status(output, status);
    if (output.empty() || (exists && fs::is_other(status)))
      continue;
    forbid(!written.insert(canonical(output)).second,
           "two outputs would be written to '" + output + "'");
    auto input = exists ? inputs.find(status.getUniqueID()) : inputs.end();
    if (input == inputs.end())
      continue;
    auto [file, isOther] = input->second;
    throw Failure{WrongUsage,
                  isOther ? "the output would replace '" + file.str() + "'"
                          : "the output '" + output + "' is the input"};
  }
  // --tune is easily mistaken for an option that reads its file.
  if (fs::file_status status; !fs::status(flags.tune, status) &&
                              fs::is_regular_file(status) &&
                              status.getSize() != 0)
    forbid(llvm::errorToBool(Tuning::read(flags.tune).takeError()),
           "--tune would replace '" + flags.tune +
               "', which is no tuning file");
}
