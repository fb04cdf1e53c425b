//===- thunderc-run.cpp - Inspects, runs and times a compiled library -----===//

#include "Arguments.h"
#include "Npy.h"
#include "Printing.h"
#include "Profile.h"
#include "thunderc/Loader/Loader.h"
#include "thunderc/Loader/Printable.h"

#include <CLI/CLI.hpp>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>

using namespace thunderc;
using namespace thunderc::run;

namespace {
struct Options {
  std::string library, output, weights, trace, entry;
  InputOptions inputs;
  int threads = 0, cores = 0;
  bool time = false, profile = false, quiet = false, trustsWeights = false;
  double seconds = 1;
};

/// A library with its arguments and results, ready to be called again.
class Run {
public:
  Run(const LoadedLibrary &loaded, const thunderc_signature &entry,
      const Options &options)
      : arguments(loaded.api(), entry, options.inputs),
        results(entry.num_results), library(loaded.api()),
        generator{.seed = options.inputs.seed},
        context{.size = sizeof(context),
                .threads = options.threads,
                .weights = loaded.weights(),
                .entry = LoadedLibrary::nameOf(entry),
                .generator = &generator} {}
  Run(const Run &) = delete;
  Run &operator=(const Run &) = delete;
  ~Run() { library.release(results.data(), results.size()); }

  /// Returns the seconds that each of `count` calls took, on average.
  double call(int64_t count) {
    std::span values = arguments.values();
    auto start = std::chrono::steady_clock::now();
    for (int64_t done = 0; done < count; ++done)
      if (library.call(values.data(), values.size(), results.data(),
                       results.size(), &context) != THUNDERC_OK)
        throw std::runtime_error(context.message);
    std::chrono::duration<double> taken =
        std::chrono::steady_clock::now() - start;
    return taken.count() / static_cast<double>(count);
  }

  Profile profile(double seconds, int cores) {
    Profile profile(cores);
    profile.attach(context);
    double spent = 0;
    do {
      profile.beginCall();
      spent += call(1);
      profile.endCall();
    } while (spent < seconds && !profile.empty());
    context.observe = nullptr;
    return profile;
  }

  Arguments arguments;
  std::vector<thunderc_value> results;

private:
  const thunderc_library &library;
  thunderc_generator generator;
  thunderc_context context;
};
} // namespace

static void save(const std::filesystem::path &path,
                 const thunderc_value &value) {
  thunderc_tensor tensor = layoutOf(value);
  if (value.kind != THUNDERC_TENSOR)
    tensor.data = const_cast<int64_t *>(&value.as.integer);
  writeNpy(path, tensor);
}

static void report(const Run &run, const Options &options) {
  if (!options.output.empty())
    std::filesystem::create_directories(options.output);
  auto show = [&](const char *group, size_t index,
                  const thunderc_value &value) {
    if (!options.quiet)
      std::cout << group << ' ' << index << ": " << describeValue(value)
                << '\n';
    if (!options.output.empty())
      save(options.output + "/" + group + std::to_string(index) + ".npy",
           value);
  };
  for (size_t index = 0; const thunderc_value &result : run.results)
    show("result", index++, result);
  for (size_t index = 0;
       const thunderc_value *argument : run.arguments.written())
    show("written", index++, *argument);
}

static void measure(Run &run, double seconds, double first) {
  // Batches of a millisecond make the clock's own cost negligible.
  auto batch = static_cast<int64_t>(1e-3 / std::max(run.call(1), 1e-8)) + 1;
  std::vector<double> samples;
  for (double spent = 0; spent < seconds || samples.size() < 3;)
    spent += samples.emplace_back(run.call(batch)) * static_cast<double>(batch);
  std::ranges::sort(samples);
  printf(
      "time: median %.3f us, fastest %.3f us, first call %.0f us, %zu calls\n",
      samples[samples.size() / 2] * 1e6, samples.front() * 1e6, first * 1e6,
      samples.size() * batch);
}

static void showProfile(const Profile &profile, const Options &options) {
  if (profile.empty())
    throw std::runtime_error(options.library +
                             " reports no kernel; for --profile, compile it "
                             "with thunderc -g");
  std::cout << profile.table();
  if (options.trace.empty())
    return;
  std::ofstream file(options.trace);
  if (!(file << profile.trace() << std::flush))
    throw std::system_error(errno, std::generic_category(), options.trace);
}

static const thunderc_signature &chooseEntry(const LoadedLibrary &library,
                                             const std::string &name) {
  std::string names;
  for (const thunderc_signature *entry : library.entries()) {
    if (name.empty() ? library.entries().size() == 1
                     : name == LoadedLibrary::nameOf(*entry))
      return *entry;
    names += (names.empty() ? "" : ", ") +
             std::string(LoadedLibrary::nameOf(*entry));
  }
  throw std::runtime_error(
      "choose one of the library's entries with --entry: " + names);
}

static void execute(const Options &options) {
  LoadedLibrary library(options.library);
  if (!options.inputs.random && options.inputs.files.empty()) {
    std::cout << describeLibrary(library);
    return;
  }
  library.openWeights(options.weights, !options.trustsWeights);
  Run run(library, chooseEntry(library, options.entry), options);
  double first = run.call(1);
  report(run, options);
  if (options.profile)
    showProfile(run.profile(options.seconds, options.cores), options);
  if (!options.time)
    return;
  measure(run, options.seconds, first);
  if (library.api().signature->device.type == THUNDERC_DEVICE_CUDA)
    puts("each call includes copying its tensors to the GPU and back");
}

static void declare(CLI::App &app, Options &options) {
  app.set_version_flag("--version", "thunderc-run " THUNDERC_VERSION);
  app.add_option("library", options.library, "A library that thunderc wrote")
      ->required()
      ->type_name("FILE.so");
  app.add_option("inputs", options.inputs.files,
                 "The tensor arguments, in order or by name")
      ->type_name("[NAME=]FILE.npy");
  app.add_option("--entry", options.entry,
                 "Which entry to call, if the library has several")
      ->type_name("NAME");
  app.add_option("--weights", options.weights,
                 "External weights, if not those beside the library")
      ->type_name("FILE");
  app.add_flag("--no-verify", options.trustsWeights,
               "Do not check the weights against their checksum");
  app.add_flag("--random", options.inputs.random,
               "Draw the arguments that have no file");
  app.add_option(
         "--seed", options.inputs.seed,
         "The seed for that and for random operations; implies --random")
      ->capture_default_str();
  app.add_option("--integers", options.inputs.integers,
                 "The range of random integers (default: 0 9)")
      ->type_name("MIN MAX");
  app.add_option("--dim", options.inputs.dimensions,
                 "A symbolic size of the random arguments (default: 8)")
      ->allow_extra_args(false)
      ->type_name("NAME=SIZE");
  app.add_option("-o,--output", options.output,
                 "Save results and written arguments as .npy files")
      ->type_name("FOLDER");
  app.add_flag("-q,--quiet", options.quiet, "Do not print the results");
  app.add_flag("--time", options.time,
               "Call it repeatedly, and print how long a call takes");
  app.add_flag("--profile", options.profile,
               "Likewise, for each kernel of a library from thunderc -g");
  app.add_option("--trace", options.trace,
                 "Write a profile for Perfetto; implies --profile")
      ->type_name("FILE.json");
  app.add_option("--seconds", options.seconds, "For how long")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 86400.0));
  app.add_option("--threads", options.threads,
                 "How many threads to use (default: OpenMP's setting)")
      ->check(CLI::Range(1, 1024));
  app.add_option(
         "--simulate", options.cores,
         "Profile on one thread, and print what so many cores would take")
      ->type_name("CORES")
      ->excludes("--threads", "--trace", "--time")
      ->check(CLI::Range(1, 1024));
  app.footer("With only a library, prints its signature. With no input file, "
             "--time, --profile and --output imply "
             "--random.\n\nExamples:\n"
             "  thunderc-run softmax.so\n"
             "  thunderc-run softmax.so x.npy -o results\n"
             "  thunderc-run softmax.so --time --threads 1\n"
             "  thunderc-run softmax.so --profile --trace softmax.json");
  app.callback([&] {
    InputOptions &inputs = options.inputs;
    if (inputs.integers.first > inputs.integers.second)
      throw CLI::ValidationError("--integers", "MIN is greater than MAX");
    if (std::error_code absent;
        std::filesystem::equivalent(options.trace, options.library, absent))
      throw CLI::ValidationError("--trace", "this would replace the library");
    options.profile |= !options.trace.empty() || options.cores != 0;
    if (options.cores != 0)
      options.threads = 1;
    inputs.random |=
        app.count("--seed") || app.count("--dim") ||
        (inputs.files.empty() &&
         (options.time || options.profile || app.count("--output")));
  });
}

int main(int argc, char **argv) try {
  CLI::App app("Inspects, runs and times a library that thunderc wrote.",
               "thunderc-run");
  Options options;
  declare(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  // A write that fails is an error like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  execute(options);
  if (!std::cout.flush())
    throw std::system_error(errno, std::generic_category(), "stdout");
  return 0;
} catch (const std::exception &error) {
  bool isMemory = dynamic_cast<const std::bad_alloc *>(&error) != nullptr;
  std::cerr << "thunderc-run: error: "
            << (isMemory ? "out of memory" : printable(error.what())) << '\n';
  return 1;
}
