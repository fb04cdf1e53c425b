//===- Invocation.cpp - What the options ask for --------------------------===//

#include "Invocation.h"
#include "Conflicts.h"
#include "thunderc/Runtime/WeightsHeader.h"
#include "thunderc/Target/Gpu.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace thunderc;
using namespace thunderc::tool;
using llvm::StringRef;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

template <typename T>
static T require(llvm::Expected<T> value, Exit status = WrongUsage) {
  if (!value)
    throw Failure{status, toString(value.takeError())};
  return std::move(*value);
}

/// Either end of the range may be left out.
static ImportOptions::Dimension parseDimension(StringRef text) {
  auto [name, range] = text.split('=');
  auto [low, high] =
      range.contains("..") ? range.split("..") : std::pair(range, range);
  ImportOptions::Dimension dimension{name.str(), INT64_MIN, INT64_MAX};
  forbid(name.empty() || range.empty() ||
             (!low.empty() && low.getAsInteger(10, dimension.least)) ||
             (!high.empty() && high.getAsInteger(10, dimension.most)) ||
             dimension.least > dimension.most || dimension.most < 0,
         "--dim " + text + ": expected a name and a range, as in s0=1..4096");
  return dimension;
}

static std::optional<GpuOptions> chooseGpu(const Flags &flags) {
  if (flags.target != "cuda") {
    forbid(flags.emit == "ptx" || !flags.gpuArchs.empty() ||
               !flags.cudaPath.empty() || !flags.allowTf32.empty(),
           "options for a GPU need --target cuda");
    return std::nullopt;
  }
  auto allowsTf32 = [&](llvm::StringRef where) {
    return flags.allowTf32 == "all" || flags.allowTf32 == where;
  };
  GpuOptions gpu{.toolkitPath = flags.cudaPath,
                 .tf32Products = allowsTf32("products"),
                 .tf32Convolutions = allowsTf32("convolutions")};
  for (const std::string &name : flags.gpuArchs)
    if (unsigned arch = require(parseGpuArch(name));
        !llvm::is_contained(gpu.archs, arch))
      gpu.archs.push_back(arch);
  if (gpu.archs.empty())
    gpu.archs = {80, 90};
  return gpu;
}

static std::vector<Cpu> chooseCpus(const Flags &flags) {
  bool isCuda = flags.target == "cuda";
  forbid(isCuda && flags.triple.starts_with("aarch64"),
         "the host of a CUDA library is x86-64");
  // The host's part of a CUDA library only starts kernels.
  return require(Cpu::createAll(
      flags.cpu.empty() && isCuda ? "x86-64" : flags.cpu, flags.triple));
}

static Level chooseLevel(const Flags &flags) {
  const LevelInfo *found = llvm::find_if(
      levels(), [&](const LevelInfo &each) { return each.name == flags.emit; });
  auto level = static_cast<Level>(found - levels().begin());
  forbid(flags.explains && level < Level::Kernels,
         "--explain needs kernels, and --emit=" + flags.emit +
             " stops before there are any");
  bool onlyExplains =
      flags.explains && flags.output.empty() && level == Level::Library;
  return onlyExplains ? Level::Kernels : level;
}

static std::string chooseName(const Flags &flags) {
  if (flags.name) {
    forbid(
        flags.name->empty() || llvm::isDigit(flags.name->front()) ||
            !llvm::all_of(*flags.name,
                          [](char c) { return llvm::isAlnum(c) || c == '_'; }),
        "--name '" + *flags.name + "' is not an identifier in C");
    return *flags.name;
  }
  if (flags.header.empty())
    return "";
  std::string name = toIdentifier(path::stem(flags.header));
  forbid(name.empty() || llvm::isDigit(name.front()),
         "'" + flags.header + "' gives no name for C; choose one with --name");
  return name;
}

static Options chooseOptions(const Flags &flags) {
  Options options{.import = {.layouts = flags.layouts,
                             .customOperators = flags.customOperators,
                             .allowsRandom = !flags.refusesRandom},
                  .emit = chooseLevel(flags),
                  .optimize = flags.optimization != 0,
                  .gpu = chooseGpu(flags),
                  .externalWeights = flags.externalWeights,
                  .name = chooseName(flags),
                  .header = !flags.header.empty(),
                  .explain = flags.explains,
                  .profile = flags.profiles};
  if (flags.winograd)
    options.winograd = *flags.winograd ? Winograd::Always : Winograd::Never;
  options.entries = flags.entries;
  options.mayReplaceWeights =
      flags.externalWeights ||
      (flags.emit != "library" && options.emit <= Level::Loops);
  if (!llvm::to_integer(flags.program, options.import.program, 10))
    options.import.programName = flags.program;
  for (const std::string &text : flags.dimensions)
    options.import.dimensions.push_back(parseDimension(text));
  if (options.emit == Level::Library)
    options.format = llvm::StringSwitch<Format>(flags.output)
                         .EndsWith(".o", Format::Object)
                         .EndsWith(".a", Format::Archive)
                         .Default(Format::SharedLibrary);
  return options;
}

static bool checkIsBatch(const Flags &flags) {
  forbid(flags.inputs.empty(), "no input; see thunderc --help");
  bool isBatch = flags.output.ends_with('/');
  if (!flags.entries.empty()) {
    forbid(isBatch, "--entry makes one library, not a batch");
    return false;
  }
  forbid(flags.inputs.size() > 1 && !isBatch && !fs::is_directory(flags.output),
         "several inputs need a folder as the output: -o DIR/");
  return isBatch || flags.inputs.size() > 1;
}

static std::string outputOf(const Flags &flags) {
  if (!flags.output.empty() || flags.verified)
    return flags.output;
  if (flags.repacks) {
    // The library looks beside its own file, not beside a link to it.
    llvm::SmallString<128> library(flags.inputs.front());
    if (llvm::sys::fs::is_symlink_file(library) &&
        llvm::sys::fs::real_path(flags.inputs.front(), library))
      library = flags.inputs.front();
    return (library + runtime::weightsSuffix).str();
  }
  return flags.explains && flags.emit == "library" ? "" : "-";
}

static std::vector<Task> listBatch(const Flags &flags, Level level) {
  std::vector<Task> tasks;
  llvm::StringMap<StringRef> inputOfName;
  for (const std::string &input : flags.inputs) {
    forbid(input == "-", "a batch cannot read stdin");
    llvm::SmallString<128> output(flags.output);
    path::append(output, path::stem(input) +
                             levels()[llvm::to_underlying(level)].extension);
    auto [earlier, isNew] = inputOfName.try_emplace(output, input);
    forbid(!isNew, "'" + earlier->second + "' and '" + input +
                       "' would both be written to '" + output + "'");
    tasks.push_back({input, output.str().str()});
  }
  return tasks;
}

static bool readsArchive(const Task &task) {
  auto file = llvm::expectedToStdOptional(task.read());
  return file && isArchive((*file)->getBuffer());
}

Invocation::Invocation(const Flags &flags)
    : flags(flags), isBatch(checkIsBatch(flags)), options(chooseOptions(flags)),
      cpus(chooseCpus(flags)) {
  options.olderCpus.assign(cpus.begin() + 1, cpus.end());
  // The name of a folder says nothing of what goes into it.
  if (isBatch)
    options.format = Format::SharedLibrary;
  checkCombination(*this);
  tasks = isBatch ? listBatch(flags, options.emit)
                  : std::vector<Task>{{flags.inputs.front(), outputOf(flags)}};
  for (const std::string &file : flags.weights)
    options.weights.push_back(
        require(WeightFile::open(file, options.import), Refused));
  auto open = [&](const std::string &file) -> std::optional<WeightFile> {
    if (file.empty())
      return std::nullopt;
    return require(WeightFile::open(file, options.import), Refused);
  };
  if (!flags.quantize.empty())
    options.quantize = {flags.quantize == "int4" ? 4 : 8, open(flags.samples),
                        open(flags.codes), !flags.savedCodes.empty()};
  if (!flags.tune.empty())
    options.tune = {flags.tuneSeconds, open(flags.tuneInputs)};
  if (!flags.tuning.empty()) {
    options.tuning = require(Tuning::read(flags.tuning), Refused);
    if (const std::string &cpu = options.tuning->cpu;
        cpu != cpus.front().name())
      throw Failure{Refused, "'" + flags.tuning + "' was tuned for --cpu " +
                                 cpu + ", not " + cpus.front().name()};
  }
  checkNothingIsLost(*this);
  if (Task &task = tasks.front();
      !isBatch && (task.input == "-" || !fs::is_regular_file(task.input)))
    task.piped = llvm::expectedToStdOptional(task.read()).value_or(nullptr);
  forbid(flags.externalWeights && flags.weights.empty() &&
             llvm::none_of(tasks, readsArchive),
         "--external-weights requires --weights, or an archive");
}

std::vector<std::string> Invocation::outputsOf(const Task &task) const {
  std::vector<std::string> outputs{task.output};
  if (options.externalWeights && options.emit == Level::Library &&
      !flags.repacks)
    outputs.push_back(task.output + runtime::weightsSuffix);
  if (options.header)
    outputs.push_back(flags.header);
  for (const std::string &file : {flags.savedCodes, flags.tune})
    if (!file.empty())
      outputs.push_back(file);
  return outputs;
}

std::vector<std::string> Invocation::dataPaths() const {
  std::vector<std::string> paths;
  for (const WeightFile &file : options.weights)
    for (const auto &source : file.sources)
      paths.push_back(source->getBufferIdentifier().str());
  for (const std::string &file :
       {flags.samples, flags.codes, flags.tuneInputs, flags.tuning})
    if (!file.empty())
      paths.push_back(file);
  return paths;
}

std::vector<std::string> Invocation::sharedInputs() const {
  std::vector<std::string> files = dataPaths();
  if (!isBatch)
    llvm::append_range(files, llvm::drop_begin(flags.inputs));
  files.push_back(fs::getMainExecutable("thunderc", nullptr));
  if (options.gpu)
    if (auto toolkit = llvm::expectedToStdOptional(
            CudaToolkit::find(options.gpu->toolkitPath)))
      llvm::append_range(files, toolkit->files());
  return files;
}
