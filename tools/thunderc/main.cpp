//===- main.cpp - The compiler's command line -----------------------------===//

#include "thunderc/Driver/Driver.h"
#include "thunderc/Runtime/WeightsHeader.h"
#include "thunderc/Target/Gpu.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/WithColor.h"

#include <CLI/CLI.hpp>

using namespace thunderc;

namespace {
enum Exit : uint8_t { Written, Refused, WrongUsage };
} // namespace

static Exit fail(Exit status, const llvm::Twine &message) {
  llvm::WithColor::error(llvm::errs(), "thunderc") << message << '\n';
  return status;
}

static Exit chooseGpu(llvm::ArrayRef<std::string> names, GpuOptions &gpu) {
  for (const std::string &name : names) {
    llvm::Expected<unsigned> arch = parseGpuArch(name);
    if (!arch)
      return fail(WrongUsage, toString(arch.takeError()));
    if (!llvm::is_contained(gpu.archs, *arch))
      gpu.archs.push_back(*arch);
  }
  return Written;
}

static Exit openWeights(llvm::ArrayRef<std::string> paths,
                        const std::string &output, Options &options) {
  for (const std::string &path : paths) {
    if (llvm::sys::fs::equivalent(path, output) ||
        (options.externalWeights &&
         llvm::sys::fs::equivalent(path, output + runtime::weightsSuffix)))
      return fail(WrongUsage, "the output would replace '" + path + "'");
    if (llvm::Error error =
            WeightFile::open(path).moveInto(options.weights.emplace_back()))
      return fail(Refused, toString(std::move(error)));
  }
  return Written;
}

/// Either end of the range may be left out.
static ImportOptions::Dimension parseDimension(llvm::StringRef text) {
  auto [name, range] = text.split('=');
  auto [low, high] =
      range.contains("..") ? range.split("..") : std::pair(range, range);
  ImportOptions::Dimension dimension{name.str(), INT64_MIN, INT64_MAX};
  if (name.empty() || range.empty() ||
      (!low.empty() && low.getAsInteger(10, dimension.least)) ||
      (!high.empty() && high.getAsInteger(10, dimension.most)) ||
      dimension.least > dimension.most || dimension.most < 0)
    throw CLI::ValidationError("--dim " + text.str(),
                               "expected a name and a range, as in s0=1..4096");
  return dimension;
}

static Exit run(const std::string &input, const std::string &output,
                const Cpu &cpu, bool repacks,
                const std::optional<std::string> &verified,
                const Options &options) {
  if (input != "-" && llvm::sys::fs::equivalent(input, output))
    return fail(WrongUsage, "the output '" + output + "' is the input");
  auto file =
      llvm::MemoryBuffer::getFileOrSTDIN(input, /*IsText=*/false,
                                         /*RequiresNullTerminator=*/true);
  if (!file)
    return fail(Refused,
                "cannot read '" + input + "': " + file.getError().message());

  if (repacks) {
    llvm::Error error = repack(**file, output, options.weights);
    return error ? fail(Refused, toString(std::move(error))) : Written;
  }

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*file), {});
  if (verified)
    return verify(sources, *verified, options) ? Written : Refused;
  std::optional<Compiled> result = compile(sources, cpu, options);
  if (!result)
    return Refused;
  llvm::Error error = writeOutput(output, *result, options);
  return error ? fail(Refused, toString(std::move(error))) : Written;
}

int main(int argc, char **argv) try {
  CLI::App app("Compiles a PyTorch trace into one small shared library.",
               "thunderc");
  app.set_version_flag("--version", "thunderc " THUNDERC_VERSION
                                    " (LLVM " LLVM_VERSION_STRING ")");
  app.footer("Examples:\n"
             "  thunderc softmax.trace -o softmax.so\n"
             "  thunderc softmax.trace --emit=kernels\n"
             "  thunderc softmax.trace --verify softmax.so\n"
             "  thunderc-run softmax.so\n\n"
             "Exit status: 0 written or verified, 1 refused or different, 2 "
             "wrong usage.");
  app.get_formatter()->column_width(26);

  std::string input, output, cpu, triple, target = "cpu", emit = "library";
  std::optional<std::string> verified;
  int optimization = 1;
  bool listOperations = false, repacks = false;
  std::vector<std::string> weights;
  Options options;
  GpuOptions gpu;
  std::vector<std::string> archs{"sm_80", "sm_90"};
  std::vector<std::string> names;
  std::string levelHelp = "Where to stop:";
  for (const LevelInfo &level : levels()) {
    names.push_back(level.name.str());
    levelHelp +=
        llvm::formatv("\n  {0,-11} {1}", level.name, level.description);
  }
  app.add_option("input", input,
                 "A trace as Thunder or FX prints it, a JSON trace,\nor MLIR "
                 "from --emit; - reads stdin")
      ->option_text("FILE");
  app.add_option("-o,--output", output,
                 "The file to write; text goes to stdout by default")
      ->option_text("FILE");
  app.add_option("--emit", emit, levelHelp)
      ->check(CLI::IsMember(names))
      ->option_text("LEVEL");
  app.add_option("--verify", verified,
                 "Write nothing, but check that this library was\nbuilt from "
                 "the same program")
      ->excludes("--output", "--emit")
      ->option_text("FILE");
  app.add_option("--target", target, "cpu (the default) or cuda")
      ->check(CLI::IsMember({"cpu", "cuda"}))
      ->option_text("KIND");
  app.add_option("--cpu", cpu,
                 "native (the default), x86-64-v2, x86-64-v3,\nx86-64-v4, or a "
                 "CPU by LLVM's name for it; with several,\nthe library picks "
                 "the best when it is loaded")
      ->option_text("LIST");
  app.add_option("--triple", triple,
                 "x86_64-linux-gnu (the default) or aarch64-linux-gnu")
      ->option_text("TRIPLE");
  CLI::Option *gpuOptions[] = {
      app.add_option("--gpu-arch", archs,
                     "The GPUs to build for: sm_80,sm_90 by default")
          ->delimiter(',')
          ->allow_extra_args(false)
          ->option_text("LIST"),
      app.add_option("--cuda-path", gpu.toolkitPath,
                     "The CUDA Toolkit, if not in a usual place")
          ->option_text("DIR"),
      app.add_flag("--allow-tf32", gpu.allowTf32,
                   "Let cuBLAS round f32 operands to TF32")};
  CLI::Option *weightsOption =
      app.add_option("--weights", weights,
                     "A safetensors file: the parameters that it names\nbecome "
                     "constants; may be repeated")
          ->allow_extra_args(false)
          ->option_text("FILE");
  app.add_flag("--external-weights", options.externalWeights,
               "Write the weights to OUTPUT.weights, not into\nthe library")
      ->needs(weightsOption)
      ->option_text(" ");
  app.add_flag("--repack", repacks,
               "Give the library that is the input new external\nweights, "
               "without compiling it again")
      ->needs(weightsOption)
      ->option_text(" ");
  app.add_option("--layout", options.import.layouts,
                 "A parameter's strides, as in x=1,64 or\nx=channels_last; may "
                 "be repeated")
      ->allow_extra_args(false)
      ->option_text("NAME=...");
  app.add_option_function<std::vector<std::string>>(
         "--dim",
         [&](const std::vector<std::string> &texts) {
           for (const std::string &text : texts)
             options.import.dimensions.push_back(parseDimension(text));
         },
         "A symbolic size's range, as in s0=1..4096, or its\none value; may be "
         "repeated")
      ->allow_extra_args(false)
      ->option_text("NAME=...");
  app.add_option("--program", options.import.program,
                 "Which program to compile, if the file has several")
      ->check(CLI::PositiveNumber)
      ->option_text("N");
  app.add_flag("!--no-winograd", options.winograd,
               "Compute every convolution directly");
  app.add_option("-O", optimization,
                 "-O0 neither fuses nor simplifies: the reference\nfor a "
                 "result in doubt")
      ->check(CLI::Range(0, 3))
      ->option_text("N");
  app.add_flag("--list-operations", listOperations,
               "Print the operations that a trace may call");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? Written : WrongUsage;
  }

  if (listOperations) {
    printOperations(llvm::outs());
    return Written;
  }
  options.emit = static_cast<Level>(llvm::find(names, emit) - names.begin());
  options.optimize = optimization != 0;
  if (input.empty())
    return fail(WrongUsage, "no input; see thunderc --help");
  if (verified && repacks)
    return fail(WrongUsage, "--verify excludes --repack");
  if (output.empty() && repacks)
    output = input + runtime::weightsSuffix;
  if (output.empty() && !verified && options.emit == Level::Library)
    return fail(WrongUsage, "name the library to write with -o");
  if (target == "cuda") {
    if (Exit status = chooseGpu(archs, gpu); status != Written)
      return status;
    options.gpu = gpu;
  } else if (options.emit == Level::Ptx ||
             llvm::any_of(gpuOptions, [](CLI::Option *option) {
               return option->count() != 0;
             })) {
    return fail(WrongUsage, "options for a GPU need --target cuda");
  }
  // The host's part of a CUDA library only starts kernels.
  llvm::Expected<std::vector<Cpu>> cpus = Cpu::createAll(
      cpu.empty() && options.gpu && !triple.starts_with("aarch64") ? "x86-64"
                                                                   : cpu,
      triple);
  if (!cpus)
    return fail(WrongUsage, toString(cpus.takeError()));
  if (options.gpu && cpus->front().architecture() != Architecture::X86)
    return fail(WrongUsage, "the host of a CUDA library is x86-64");
  options.olderCpus.assign(cpus->begin() + 1, cpus->end());
  if (output == "-" && options.externalWeights &&
      options.emit == Level::Library)
    return fail(WrongUsage, "--external-weights needs a file as the output");
  if (Exit status = openWeights(weights, output, options); status != Written)
    return status;
  return run(input, output.empty() ? "-" : output, cpus->front(), repacks,
             verified, options);
} catch (const std::exception &error) {
  return fail(Refused, llvm::Twine("internal error: ") + error.what());
}
