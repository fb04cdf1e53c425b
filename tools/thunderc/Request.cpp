//===- Request.cpp - What the options ask for -----------------------------===//

#include "Request.h"
#include "thunderc/Prims/Limits.h"
#include "thunderc/Runtime/WeightsHeader.h"
#include "thunderc/Target/Gpu.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <map>

using namespace thunderc;
using namespace thunderc::tool;
using llvm::StringRef;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

static void forbid(bool isWrong, const llvm::Twine &message) {
  if (isWrong)
    throw Failure{WrongUsage, message.str()};
}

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

static void checkCombination(const Request &request) {
  const Flags &flags = request.flags;
  const Options &options = request.options;
  struct Special {
    llvm::StringLiteral name;
    bool isGiven, suitsBatch, compiles;
  };
  const Special specials[] = {
      {"--verify", flags.verified.has_value(), false, false},
      {"--repack", flags.repacks, false, false},
      {"--header", options.header, false, true},
      {"--entry", !flags.entries.empty(), false, true},
      {"--name", flags.name.has_value(), false, true},
      {"--calibrate", !flags.samples.empty(), false, true},
      {"--save-codes", !flags.savedCodes.empty(), false, true},
      {"--tune", !flags.tune.empty(), false, true},
      {"--tuning", !flags.tuning.empty(), false, true},
      {"--explain", flags.explains, false, true},
      {"--report", !flags.report.empty(), true, true}};
  for (const Special &special : specials) {
    if (!special.isGiven)
      continue;
    forbid(request.isBatch && !special.suitsBatch,
           special.name + " takes one input, not a batch");
    forbid(flags.verified && special.name != "--verify",
           "--verify excludes " + special.name);
    forbid(flags.repacks && special.compiles,
           "--repack excludes " + special.name);
  }

  forbid(!flags.entries.empty() && options.emit == Level::Json,
         "--emit=json takes one input, not --entry");
  forbid(!flags.quantize.empty() && (flags.repacks || !options.optimize),
         "--quantize excludes --repack and -O0");
  forbid((!flags.tune.empty() || !flags.tuning.empty()) &&
             (options.gpu || request.cpus.size() > 1 || !options.optimize ||
              options.emit < Level::Kernels),
         "--tune and --tuning are for the kernels of one CPU, without -O0 or "
         "an --emit before kernels");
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

static void checkNothingIsLost(const Request &request) {
  const Flags &flags = request.flags;
  std::map<fs::UniqueID, std::pair<StringRef, bool>> inputs;
  const std::vector<std::string> weights = request.dataPaths();
  for (const auto *list : {&flags.inputs, &weights, &flags.responseFiles})
    for (const std::string &file : *list)
      if (fs::UniqueID id;
          !fs::getUniqueID(file == "-" ? "/dev/stdin" : file, id))
        inputs[id] = {file, list != &flags.inputs};

  std::vector<std::string> outputs{flags.report, flags.depfile};
  for (const Task &task : request.tasks)
    llvm::append_range(outputs, request.outputsOf(task));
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
}

/// A stream may never end, so this stops soon after the most that is taken.
static llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>>
readStream(const std::string &input) {
  bool isStdin = input == "-";
  fs::file_t stream = fs::getStdinHandle();
  if (!isStdin)
    if (std::error_code error = fs::openFileForRead(input, stream))
      return error;
  llvm::scope_exit close([&] {
    if (!isStdin)
      std::ignore = fs::closeFile(stream);
  });
  std::string text;
  for (char chunk[1 << 16]; std::ssize(text) <= limits::fileBytes;) {
    llvm::Expected<size_t> count = fs::readNativeFile(stream, chunk);
    if (!count)
      return llvm::errorToErrorCode(count.takeError());
    if (*count == 0)
      break;
    text.append(chunk, *count);
  }
  return llvm::MemoryBuffer::getMemBufferCopy(text,
                                              isStdin ? "<stdin>" : input);
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> Task::read() const {
  if (piped)
    return llvm::MemoryBuffer::getMemBuffer(*piped);
  auto file = input != "-" && fs::is_regular_file(input)
                  ? llvm::MemoryBuffer::getFile(input)
                  : readStream(input);
  if (!file)
    return llvm::createStringError("cannot read '" + input +
                                   "': " + file.getError().message());
  return std::move(*file);
}

static bool readsArchive(const Task &task) {
  auto file = llvm::expectedToStdOptional(task.read());
  return file && isArchive((*file)->getBuffer());
}

Request::Request(const Flags &flags)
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
  // It is easily taken for an option that reads its file.
  if (fs::file_status status; !fs::status(flags.tune, status) &&
                              fs::is_regular_file(status) &&
                              status.getSize() != 0)
    forbid(llvm::errorToBool(Tuning::read(flags.tune).takeError()),
           "--tune would replace '" + flags.tune +
               "', which is no tuning file");
  if (Task &task = tasks.front();
      !isBatch && (task.input == "-" || !fs::is_regular_file(task.input)))
    task.piped = llvm::expectedToStdOptional(task.read()).value_or(nullptr);
  forbid(flags.externalWeights && flags.weights.empty() &&
             llvm::none_of(tasks, readsArchive),
         "--external-weights requires --weights, or an archive");
}

std::vector<std::string> Request::outputsOf(const Task &task) const {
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

std::vector<std::string> Request::dataPaths() const {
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

std::vector<std::string> Request::sharedInputs() const {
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
