//===- Tuner.cpp - Choosing schedules by timing them ----------------------===//
//
// Kernels are timed inside the whole program, where the caches are as they will
// be in use. Trial k gives every kernel its k-th candidate. Its calls take
// turns with those of the default build, so that a machine's drift cancels out.
//
//===----------------------------------------------------------------------===//

#include "Tune/Tuner.h"
#include "Diagnostics/Progress.h"
#include "Running/Samples.h"
#include "Tune/Candidates.h"

#include "thunderc/Kernel/Summary.h"
#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Sizes.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>

using namespace thunderc;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// To win, a candidate has to take at most this share of the default's time,
/// both in its own trial and in the one that confirms the winners.
static constexpr double largestShare = 0.97;
/// A trial has at least so many turns, and goes on for so long.
static constexpr size_t minTurns = 5;
static constexpr Seconds trialTime(0.5);

/// Each build runs twice in a turn, since its first call finds the other's data
/// in the caches.
static constexpr size_t callsPerTurn = 4;
/// In place of the number of a kernel that has no candidates.
static constexpr int64_t untuned = -1;

namespace {
/// Seconds, or shares of the default's: for each distinct kernel by its number,
/// and for all together.
struct Times {
  std::vector<double> ofKernel;
  double ofAll = 0;
};

/// A build that times its kernels.
struct TimedBuild {
  llvm::Error run();

  SideProgram program;
  std::unique_ptr<Samples> samples = nullptr;
  /// Of the last run.
  Times seconds = {};
  Clock::time_point start = {};
};

struct Kernel {
  std::vector<std::string> candidates;
  /// The fastest candidate so far, and its share of the default's time.
  size_t best = 0;
  double share = largestShare;
};

class Tuner {
public:
  Tuner(mlir::ModuleOp module, const Cpu &cpu, const Options &options,
        const WeightMatches &weights)
      : module(module), cpu(cpu), options(options), weights(weights) {}

  llvm::Expected<Tuning> run();

private:
  /// `pick` gives the number of a kernel's candidate.
  Tuning choose(function_ref<size_t(const Kernel &)> pick) const;
  llvm::Expected<std::unique_ptr<TimedBuild>> build(const Tuning &tuning);
  /// The median times, as shares of the default's.
  llvm::Expected<Times> compare(const Tuning &tuning);
  /// The best of many measurements is partly luck, so the winners run again,
  /// and any that is not faster now is dropped. Returns the whole program's
  /// share of the default's time.
  llvm::Expected<double> confirmWinners();

  mlir::ModuleOp module;
  const Cpu &cpu;
  const Options &options;
  const WeightMatches &weights;
  llvm::MapVector<std::string, Kernel, llvm::StringMap<unsigned>> kernels;
  /// With the default schedules.
  std::unique_ptr<TimedBuild> baseline;
};
} // namespace

llvm::Error TimedBuild::run() {
  llvm::fill(seconds.ofKernel, 0);
  seconds.ofAll = 0;
  program.context.observer = this;
  program.context.observe = [](void *self, const thunderc_kernel_event *event) {
    auto &build = *static_cast<TimedBuild *>(self);
    Clock::time_point now = Clock::now();
    if (event->has_ended) {
      double taken = Seconds(now - build.start).count();
      build.seconds.ofAll += taken;
      if (event->number != untuned)
        build.seconds.ofKernel[event->number] += taken;
    }
    build.start = now;
  };
  return samples->run();
}

Tuning Tuner::choose(function_ref<size_t(const Kernel &)> pick) const {
  Tuning tuning{.cpu = cpu.name()};
  for (const auto &[fingerprint, kernel] : kernels)
    if (size_t k = pick(kernel); k != 0 && k < kernel.candidates.size())
      tuning.schedules[fingerprint] = kernel.candidates[k];
  return tuning;
}

llvm::Expected<std::unique_ptr<TimedBuild>> Tuner::build(const Tuning &tuning) {
  mlir::OwningOpRef<mlir::ModuleOp> copy = module.clone();
  attachTuning(*copy, tuning);
  mlir::Builder b(*copy);
  auto mark = [&](Operation *step, int64_t number) {
    mlir::Attribute none = b.getStringAttr("");
    step->setAttr(
        kernel::profileAttribute,
        b.getArrayAttr({b.getI64IntegerAttr(number), none, none, none}));
  };
  auto program = SideProgram::build(*copy, cpu, options, weights, [&] {
    for (Operation *step : kernel::kernelsOf(*copy))
      mark(step, untuned);
    for (Candidates &each : takeCandidates(*copy)) {
      // Only the kernels of the default build have a time to compare with.
      if (!baseline)
        kernels.insert({each.fingerprint, {each.schedules}});
      if (auto *place = kernels.find(each.fingerprint); place != kernels.end())
        mark(each.nest, place - kernels.begin());
    }
  });
  if (!program)
    return program.takeError();
  auto build = std::make_unique<TimedBuild>(std::move(*program));
  const std::optional<WeightFile> &file = options.tune->samples;
  auto samples = file ? Samples::read(build->program, *file, options.weights)
                      : Samples::makeUp(build->program);
  if (!samples)
    return samples.takeError();
  build->samples = std::move(*samples);
  build->seconds.ofKernel.resize(kernels.size());
  // The first call pays for its pages.
  if (llvm::Error error = build->run())
    return error;
  return build;
}

static double medianShare(ArrayRef<std::pair<Times, Times>> turns,
                          function_ref<double(const Times &)> pick) {
  std::vector<double> shares;
  for (const auto &[before, after] : turns)
    shares.push_back(pick(before) > 0 ? pick(after) / pick(before) : 1);
  llvm::sort(shares);
  return shares[shares.size() / 2];
}

llvm::Expected<Times> Tuner::compare(const Tuning &tuning) {
  llvm::Expected<std::unique_ptr<TimedBuild>> trial = build(tuning);
  if (!trial)
    return trial.takeError();
  std::vector<std::pair<Times, Times>> turns;
  for (Clock::time_point start = Clock::now();
       turns.size() < minTurns || Clock::now() - start < trialTime;) {
    for (size_t call = 0; call < callsPerTurn; ++call)
      if (llvm::Error error =
              (call < callsPerTurn / 2 ? baseline : *trial)->run())
        return error;
    turns.emplace_back(baseline->seconds, (*trial)->seconds);
  }
  Times shares{.ofAll = medianShare(turns, std::mem_fn(&Times::ofAll))};
  for (size_t k = 0; k < kernels.size(); ++k)
    shares.ofKernel.push_back(medianShare(
        turns, [&](const Times &times) { return times.ofKernel[k]; }));
  return shares;
}

llvm::Expected<double> Tuner::confirmWinners() {
  Tuning winners = choose(std::mem_fn(&Kernel::best));
  if (winners.schedules.empty())
    return 1;
  llvm::Expected<Times> shares = compare(winners);
  if (!shares)
    return shares.takeError();
  // A schedule may also slow down the kernels after it.
  bool isFaster = shares->ofAll < 1, anyWins = false;
  for (auto [kernel, share] :
       llvm::zip(llvm::make_second_range(kernels), shares->ofKernel)) {
    if (share > largestShare || !isFaster)
      kernel.best = 0;
    anyWins |= kernel.best != 0;
  }
  return anyWins ? shares->ofAll : 1;
}

llvm::Expected<Tuning> Tuner::run() {
  auto elapsed = [start = Clock::now()] {
    return Seconds(Clock::now() - start).count();
  };
  if (llvm::Error error = build({}).moveInto(baseline))
    return error;
  size_t trials = 0, done = 0;
  for (const Kernel &kernel : llvm::make_second_range(kernels))
    trials = std::max(trials, kernel.candidates.size() - 1);
  double perTrial =
      elapsed() + std::max(trialTime.count(),
                           baseline->seconds.ofAll * minTurns * callsPerTurn);
  // The winners need a trial too.
  auto neededForAnother = [&] { return elapsed() + 2 * perTrial; };
  if (double needed = neededForAnother();
      trials != 0 && needed > options.tune->seconds)
    return llvm::createStringError(llvm::formatv(
        "one trial needs a --tune-seconds of about {0:F0}, and all {1} need "
        "{2:F0}",
        std::ceil(needed), trials,
        std::ceil(needed + perTrial * static_cast<double>(trials - 1))));

  Progress progress("tuning", trials);
  for (; done < trials && neededForAnother() <= options.tune->seconds;
       ++done, progress.advance()) {
    auto shares = compare(choose([&](const Kernel &) { return done + 1; }));
    if (!shares)
      return shares.takeError();
    for (auto [kernel, share] :
         llvm::zip(llvm::make_second_range(kernels), shares->ofKernel))
      if (done + 1 < kernel.candidates.size() && share < kernel.share)
        std::tie(kernel.best, kernel.share) = std::pair(done + 1, share);
  }
  llvm::Expected<double> share = confirmWinners();
  if (!share)
    return share.takeError();
  Tuning tuning = choose(std::mem_fn(&Kernel::best));
  options.diagnose(
      {Diagnostic::Note,
       llvm::formatv("after {0} of {1} trials, {2} of {3} distinct kernels "
                     "have a faster schedule, which saves {4:P1} of the "
                     "time{5}",
                     done, trials, tuning.schedules.size(), kernels.size(),
                     1 - *share,
                     done < trials ? "; --tune-seconds allows more" : "")});
  return tuning;
}

/// Made-up arguments would mislead there, and a loop might never end.
static bool hasWorkFromData(mlir::ModuleOp module) {
  return module
      .walk([](Operation *op) {
        auto bind = dyn_cast<prims::BindOp>(op);
        return isa<prims::WhileOp>(op) || (bind && bind.getValue())
                   ? mlir::WalkResult::interrupt()
                   : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

llvm::Expected<Tuning> thunderc::tune(mlir::ModuleOp module, const Cpu &cpu,
                                      const Options &options,
                                      const WeightMatches &weights) {
  if (cpu.architecture() != Architecture::X86)
    return llvm::createStringError("this machine cannot run code for " +
                                   cpu.triple());
  if (!options.import.customOperators.empty())
    return llvm::createStringError("the compiler cannot call custom operators");
  if (!options.tune->samples && hasWorkFromData(module))
    return llvm::createStringError(
        "the program has loops or sizes that come from data; give typical "
        "arguments with --tune-inputs");
  return Tuner(module, cpu, options, weights).run();
}
