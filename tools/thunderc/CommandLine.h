//===- CommandLine.h - The options, as they were given ----------*- C++ -*-===//

#ifndef THUNDERC_TOOL_COMMANDLINE_H
#define THUNDERC_TOOL_COMMANDLINE_H

#include <optional>
#include <string>
#include <vector>

namespace thunderc::tool {

enum Exit : uint8_t { Written, Refused, WrongUsage, InternalError };

/// Thrown to end the run.
struct Failure {
  Exit status;
  std::string message;
};

struct Flags {
  std::vector<std::string> inputs;
  /// From --entry: the name for each of the inputs.
  std::vector<std::string> entries;
  std::string output, emit = "library";
  std::optional<std::string> verified;
  bool listOperations = false;

  std::vector<std::string> layouts, dimensions, customOperators;
  /// A number from 1, or a name.
  std::string program;
  int optimization = 1;
  std::optional<bool> winograd;
  bool refusesRandom = false;

  std::string target = "cpu", cpu, triple, cudaPath;
  std::vector<std::string> gpuArchs;
  /// "all", "products", "convolutions" or empty.
  std::string allowTf32;

  std::vector<std::string> weights;
  bool externalWeights = false, repacks = false;
  /// "int8", "int4" or empty, and the files that go with it.
  std::string quantize, samples, codes, savedCodes;

  /// The file to write, that of its inputs, and one to read.
  std::string tune, tuneInputs, tuning;
  double tuneSeconds = 60;

  std::string header;
  std::optional<std::string> name;
  bool explains = false, profiles = false, timesPasses = false;

  unsigned jobs = 0;
  std::string report, depfile, diagnostics = "text", color = "auto";

  /// The options that can change an output, and their values.
  std::vector<std::pair<std::string, std::optional<std::string>>> significant;
  /// Those of `@FILE`.
  std::vector<std::string> responseFiles;
};

struct Choice {
  std::string name, description;
};

/// Returns an exit status if there is nothing left to do. `levels` are the
/// values of --emit.
std::optional<Exit> parseCommandLine(std::vector<std::string> arguments,
                                     const std::vector<Choice> &levels,
                                     Flags &flags);

} // namespace thunderc::tool

#endif // THUNDERC_TOOL_COMMANDLINE_H
