//===- CommandLine.cpp - Every option, and its help -----------------------===//
//
// CLI11 is slow to compile, so this file includes nothing of the compiler's.
//
//===----------------------------------------------------------------------===//

#include "CommandLine.h"
#include "thunderc/Loader/Printable.h"

#include "llvm/Config/llvm-config.h"

#include <CLI/CLI.hpp>
#include <regex>

using namespace thunderc::tool;

/// The options of this group leave each output as it would be without them.
static constexpr char buildsGroup[] = "Batches and builds";

static void declareFiles(CLI::App &app, const std::vector<Choice> &levels,
                         Flags &flags) {
  std::vector<std::string> names;
  std::string levelHelp = "Where to stop:";
  for (auto [name, description] : levels) {
    names.push_back(name);
    name.resize(12, ' ');
    levelHelp.append("\n  ").append(name).append(description);
  }
  app.add_option("input", flags.inputs,
                 "A .pt2 archive from torch.export.save, a trace as\nThunder "
                 "or FX prints it, a JSON trace, or MLIR\n"
                 "from --emit; - reads stdin, and @FILE\nmore arguments")
      ->option_text("FILE...");
  app.add_option("-o,--output", flags.output,
                 "The file to write: a shared library, NAME.o or\nNAME.a; or "
                 "DIR/ for a batch. Text goes to\nstdout by default")
      ->option_text("FILE");
  app.add_option("--emit", flags.emit, levelHelp)
      ->check(CLI::IsMember(names))
      ->option_text("LEVEL");
  app.add_option("--verify", flags.verified,
                 "Write nothing, but check that this library was\nbuilt from "
                 "the same program")
      ->excludes("--output", "--emit")
      ->option_text("FILE");
  app.add_flag("--list-operations", flags.listOperations,
               "Print the operations that a trace may call");
}

static void declareProgram(CLI::App &app, Flags &flags) {
  app.option_defaults()->group("The program");
  auto addEntries = [&](const std::vector<std::string> &texts) {
    for (const std::string &text : texts) {
      size_t equals = text.find('=');
      if (equals == 0 || equals == text.npos || equals + 1 == text.size())
        throw CLI::ValidationError("--entry", "expected NAME=FILE");
      std::string name = text.substr(0, equals);
      if (std::ranges::count(flags.entries, name) != 0)
        throw CLI::ValidationError("--entry", "two are named '" + name + "'");
      flags.entries.push_back(name);
      flags.inputs.push_back(text.substr(equals + 1));
    }
  };
  app.add_option_function<std::vector<std::string>>(
         "--entry", addEntries,
         "An input, as one of the library's functions; all\nshare weights and "
         "state; may be repeated")
      ->allow_extra_args(false)
      ->excludes("input")
      ->option_text("NAME=FILE");
  app.add_option("--layout", flags.layouts,
                 "A parameter's strides, as in x=1,64 or\nx=channels_last; may "
                 "be repeated")
      ->allow_extra_args(false)
      ->option_text("NAME=...");
  app.add_option("--dim", flags.dimensions,
                 "A symbolic size's range, as in s0=1..4096, or its\none "
                 "value; may be repeated")
      ->allow_extra_args(false)
      ->option_text("NAME=...");
  app.add_option("--program", flags.program,
                 "Which program to compile, if the file has several:\nits "
                 "number, or in an archive its name")
      ->check([](const std::string &text) {
        bool isNumber = text.find_first_not_of("-0123456789") == text.npos;
        return isNumber ? CLI::PositiveNumber(text) : "";
      })
      ->option_text("N|NAME");
  app.add_option(
         "--custom", flags.customOperators,
         "An operator that the library's user supplies:\nns::op, with or "
         "without its schema; may be repeated")
      ->allow_extra_args(false)
      ->check([](const std::string &text) {
        static const std::regex form(R"(\w+::\w+(\.\w+)?(\(.*\) *->.*)?)");
        return std::regex_match(text, form)
                   ? ""
                   : "expected ns::op, or a schema such as 'ns::op(Tensor x) "
                     "-> Tensor'";
      })
      ->option_text("SCHEMA");
  app.add_flag("--no-random", flags.refusesRandom,
               "Refuse random operations, whose numbers cannot\nbe eager's");
  app.add_flag("--winograd,!--no-winograd")
      ->description("Take Winograd's convolutions even where they are\nnot "
                    "exact, or never. By default: where they are safe")
      ->disable_flag_override()
      ->each(
          [&](const std::string &text) { flags.winograd = text != "false"; });
  app.add_option("-O", flags.optimization,
                 "-O0 neither fuses nor simplifies: the reference\nfor a "
                 "result in doubt")
      ->check(CLI::Range(0, 3))
      ->option_text("N");
}

static void declareTarget(CLI::App &app, Flags &flags) {
  app.option_defaults()->group("The target");
  app.add_option("--target", flags.target, "cpu (the default) or cuda")
      ->check(CLI::IsMember({"cpu", "cuda"}))
      ->option_text("KIND");
  app.add_option("--cpu", flags.cpu,
                 "native (the default), x86-64-v2, x86-64-v3,\nx86-64-v4, or a "
                 "CPU by LLVM's name for it; with several,\nthe library picks "
                 "the best when it is loaded")
      ->option_text("LIST");
  app.add_option("--triple", flags.triple,
                 "x86_64-linux-gnu (the default) or aarch64-linux-gnu")
      ->option_text("TRIPLE");
  app.add_option("--gpu-arch", flags.gpuArchs,
                 "The GPUs to build for: sm_80,sm_90 by default")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->option_text("LIST");
  app.add_option("--cuda-path", flags.cudaPath,
                 "The CUDA Toolkit, if not in a usual place")
      ->option_text("DIR");
  app.add_flag("--allow-tf32{all}", flags.allowTf32,
               "Let tensor cores cut f32 factors to TF32; with\n=products or "
               "=convolutions, only there")
      ->check(CLI::IsMember({"all", "products", "convolutions"}))
      ->option_text(" ");
}

static void declareWeights(CLI::App &app, Flags &flags) {
  app.option_defaults()->group("Weights");
  app.add_option("--weights", flags.weights,
                 "A safetensors file, a Hugging Face folder or index,\nor a "
                 ".pt2: the parameters that it names become\n"
                 "constants; may be repeated")
      ->allow_extra_args(false)
      ->option_text("FILE");
  app.add_flag("--external-weights", flags.externalWeights,
               "Write the weights to OUTPUT.weights, not into\nthe library")
      ->option_text(" ");
  app.add_flag("--repack", flags.repacks,
               "Give the library that is the input new external\nweights, "
               "without compiling it again")
      ->needs("--weights")
      ->option_text(" ");
}

static void declareQuantization(CLI::App &app, Flags &flags) {
  app.option_defaults()->group("Quantisation");
  app.add_option("--quantize", flags.quantize,
                 "Store the weights in int8 or int4, and multiply in\nintegers "
                 "where that is faster")
      ->check(CLI::IsMember({"int8", "int4"}))
      ->option_text("TYPE");
  app.add_option("--calibrate", flags.samples,
                 "Round better, by the sample inputs in this\nsafetensors "
                 "file, and print each result's error")
      ->needs("--quantize")
      ->option_text("FILE");
  app.add_option("--save-codes", flags.savedCodes,
                 "Also write the rounded weights")
      ->needs("--quantize")
      ->option_text("FILE");
  app.add_option("--codes", flags.codes,
                 "Take the rounded weights from such a file")
      ->needs("--quantize")
      ->option_text("FILE");
}

static void declareTuning(CLI::App &app, Flags &flags) {
  app.option_defaults()->group("Tuning");
  app.add_option("--tune", flags.tune,
                 "Time each kernel's schedules on this machine,\ntake the "
                 "fastest, and write them to this file")
      ->option_text("FILE");
  app.add_option("--tune-seconds", flags.tuneSeconds,
                 "For how long at most; 60 by default")
      ->check(CLI::Range(1, 1000000))
      ->needs("--tune")
      ->option_text("N");
  app.add_option("--tune-inputs", flags.tuneInputs,
                 "Typical inputs, in a file as for --calibrate")
      ->needs("--tune")
      ->option_text("FILE");
  app.add_option("--tuning", flags.tuning,
                 "Take the schedules from a file of --tune's")
      ->excludes("--tune")
      ->option_text("FILE");
}

static void declareLinking(CLI::App &app, Flags &flags) {
  app.option_defaults()->group("C and C++");
  app.add_option("--header", flags.header,
                 "Also write a header with NAME_call, a typed\nfunction that "
                 "takes plain pointers")
      ->option_text("FILE");
  app.add_option("--name", flags.name,
                 "Export NAME_get_library, so that many outputs\nlink into one "
                 "program; by default the header's")
      ->option_text("NAME");
}

static void declareInspection(CLI::App &app, Flags &flags) {
  app.option_defaults()->group("Seeing inside");
  app.add_flag("--explain", flags.explains,
               "List each kernel's source lines, schedule, bytes\nand FLOPs, "
               "and why it was not fused");
  app.add_flag("-g,--profile", flags.profiles,
               "Add the hooks and source lines that\nthunderc-run --profile "
               "needs");
}

static void declareBuilds(CLI::App &app, Flags &flags) {
  app.option_defaults()->group(buildsGroup);
  app.add_option("-j,--jobs", flags.jobs,
                 "How many inputs to compile at once; by default\none for each "
                 "core")
      ->check(CLI::Range(1, 1024))
      ->option_text("N");
  app.add_option("--report", flags.report,
                 "Write each input's status, diagnostics and time\nas JSON; - "
                 "is stdout")
      ->option_text("FILE");
  app.add_flag("--time-passes", flags.timesPasses,
               "Print the time of each pass and phase on stderr");
  app.add_option("--depfile", flags.depfile,
                 "Write what the output depends on, for Ninja or\nMake")
      ->option_text("FILE");
  app.add_option("--diagnostics", flags.diagnostics,
                 "text (the default), or json for an object a line")
      ->check(CLI::IsMember({"text", "json"}))
      ->take_last()
      ->option_text("FORMAT");
  app.add_option("--color", flags.color, "auto (the default), always or never")
      ->check(CLI::IsMember({"auto", "always", "never"}))
      ->option_text("WHEN");
}

static void listSignificant(const CLI::App &app, Flags &flags) {
  for (const CLI::Option *option : app.get_options()) {
    if (!option->nonpositional() || option->get_group() == buildsGroup ||
        option->get_name() == "--output" || option->empty())
      continue;
    if (option->get_expected_max() != 0)
      for (const std::string &value : option->results())
        flags.significant.emplace_back(option->get_name(), value);
    // A flag's negation has the same name.
    else if (option->results().back() == "false")
      flags.significant.emplace_back("--no-" + option->get_single_name(),
                                     std::nullopt);
    else
      flags.significant.emplace_back(option->get_name(), std::nullopt);
  }
}

std::optional<Exit>
thunderc::tool::parseCommandLine(std::vector<std::string> arguments,
                                 const std::vector<Choice> &levels,
                                 Flags &flags) {
  CLI::App app("Compiles an exported PyTorch model, or a trace, into one small "
               "shared library.",
               "thunderc");
  app.set_version_flag("--version", "thunderc " THUNDERC_VERSION
                                    " (LLVM " LLVM_VERSION_STRING ")");
  app.footer("Examples:\n"
             "  thunderc model.pt2 -o model.so\n"
             "  thunderc softmax.trace -o softmax.so\n"
             "  thunderc softmax.trace -o softmax.o --header softmax.h\n"
             "  thunderc traces/*.trace -o libraries/ -j 8\n"
             "  thunderc softmax.trace --explain\n"
             "  thunderc softmax.trace --verify softmax.so\n"
             "  thunderc-run softmax.so\n\n"
             "Exit status: 0 written or verified, 1 refused or different, 2 "
             "wrong usage,\n3 internal error.");
  app.get_formatter()->column_width(26);
  app.failure_message([](const CLI::App *, const CLI::Error &error) {
    return printable(error.what()) +
           "\nRun with --help for more information.\n";
  });
  declareFiles(app, levels, flags);
  declareProgram(app, flags);
  declareTarget(app, flags);
  declareWeights(app, flags);
  declareQuantization(app, flags);
  declareTuning(app, flags);
  declareLinking(app, flags);
  declareInspection(app, flags);
  declareBuilds(app, flags);

  try {
    // CLI11 takes them from the back.
    std::ranges::reverse(arguments);
    app.parse(std::move(arguments));
  } catch (const CLI::ParseError &error) {
    const auto &formats = app.get_option("--diagnostics")->results();
    if (error.get_exit_code() == 0 || formats != CLI::results_t{"json"})
      return app.exit(error) == 0 ? Written : WrongUsage;
    flags.diagnostics = "json";
    throw Failure{WrongUsage, error.what()};
  }
  listSignificant(app, flags);
  return std::nullopt;
}
