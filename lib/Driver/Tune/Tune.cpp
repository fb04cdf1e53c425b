//===- Tune.cpp - Choosing schedules by timing them -----------------------===//
//
// Kernels are timed inside the whole program, where the caches are as they will
// be in use. Trial k gives every kernel its k-th candidate. Its calls take
// turns with those of the default build, so that a machine's drift cancels out.
//
//===----------------------------------------------------------------------===//

#include "Tune/Tune.h"
#include "Running/Samples.h"

#include "thunderc/Kernel/Summary.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"

#include <chrono>

using namespace thunderc;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// A candidate has to take at most this share of the default's time, twice.
static constexpr double largestShare = 0.97;
/// A trial has at least so many turns, and goes on for so long.
static constexpr size_t minTurns = 5;
static constexpr Seconds trialTime(0.5);

namespace {
/// A build that tells the time of each distinct kernel, by its number.
struct Build {
  llvm::Error run();

  SideProgram program;
  std::unique_ptr<Samples> samples = nullptr;
  /// Of the last run. The last number is the time of all kernels.
  std::vector<double> seconds = {};
  Clock::time_point start = {};
};

struct Kernel {
  std::vector<std::string> candidates;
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
  llvm::Expected<std::unique_ptr<Build>> build(const Tuning &tuning);
  /// Each kernel's time as a share of the default's, and last that of all.
  llvm::Expected<std::vector<double>> compare(const Tuning &tuning);

  mlir::ModuleOp module;
  const Cpu &cpu;
  const Options &options;
  const WeightMatches &weights;
  llvm::MapVector<std::string, Kernel, llvm::StringMap<unsigned>> kernels;
  std::unique_ptr<Build> usual;
};
} // namespace

llvm::Error Build::run() {
  llvm::fill(seconds, 0);
  program.context.observer = this;
  program.context.observe = [](void *self, const thunderc_kernel_event *event) {
    auto &build = *static_cast<Build *>(self);
    Clock::time_point now = Clock::now();
    if (event->has_ended) {
      double taken = Seconds(now - build.start).count();
      build.seconds.back() += taken;
      if (event->number >= 0)
        build.seconds[event->number] += taken;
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

llvm::Expected<std::unique_ptr<Build>> Tuner::build(const Tuning &tuning) {
  mlir::OwningOpRef<mlir::ModuleOp> copy = module.clone();
  requestSchedules(*copy, tuning);
  mlir::Builder b(*copy);
  auto mark = [&](Operation *step, int64_t number) {
    mlir::Attribute none = b.getStringAttr("");
    step->setAttr(
        kernel::profileAttribute,
        b.getArrayAttr({b.getI64IntegerAttr(number), none, none, none}));
  };
  auto program = SideProgram::build(*copy, cpu, options.winograd, weights, [&] {
    for (Operation *step : kernel::kernelsOf(*copy))
      mark(step, -1);
    for (TunedNest &each : takeTunedNests(*copy)) {
      auto *place = kernels.insert({each.fingerprint, {each.candidates}}).first;
      mark(each.nest, place - kernels.begin());
    }
  });
  if (!program)
    return program.takeError();
  auto build = std::make_unique<Build>(std::move(*program));
  const std::optional<WeightFile> &file = options.tune->samples;
  auto samples = file ? Samples::read(build->program, *file, options.weights)
                      : Samples::makeUp(build->program);
  if (!samples)
    return samples.takeError();
  build->samples = std::move(*samples);
  build->seconds.resize(kernels.size() + 1);
  // The first call pays for its pages.
  if (llvm::Error error = build->run())
    return error;
  return build;
}

llvm::Expected<std::vector<double>> Tuner::compare(const Tuning &tuning) {
  llvm::Expected<std::unique_ptr<Build>> trial = build(tuning);
  if (!trial)
    return trial.takeError();
  std::vector<std::vector<double>> shares(usual->seconds.size());
  for (Clock::time_point start = Clock::now();
       shares.back().size() < minTurns || Clock::now() - start < trialTime;) {
    // Twice, since the first call finds the other build's data in the caches.
    for (Build *each : {usual.get(), usual.get(), trial->get(), trial->get()})
      if (llvm::Error error = each->run())
        return error;
    for (auto [own, before, after] :
         llvm::zip(shares, usual->seconds, (*trial)->seconds))
      own.push_back(before > 0 ? after / before : 1);
  }
  std::vector<double> medians;
  for (std::vector<double> &own : shares) {
    llvm::sort(own);
    medians.push_back(own[own.size() / 2]);
  }
  return medians;
}

llvm::Expected<Tuning> Tuner::run() {
  Clock::time_point start = Clock::now();
  if (llvm::Error error = build({}).moveInto(usual))
    return error;
  size_t trials = 0, done = 0;
  for (const Kernel &kernel : llvm::make_second_range(kernels))
    trials = std::max(trials, kernel.candidates.size() - 1);
  bool showsProgress = llvm::sys::Process::StandardErrIsDisplayed();
  // What is left has to do for one more trial, and for the last.
  for (; done < trials && Seconds(Clock::now() - start).count() /
                                  static_cast<double>(done + 1) *
                                  static_cast<double>(done + 3) <
                              options.tune->seconds;
       ++done) {
    if (showsProgress)
      llvm::errs() << "tuning: trial " << done + 1 << " of " << trials << '\r';
    auto shares = compare(choose([&](const Kernel &) { return done + 1; }));
    if (!shares)
      return shares.takeError();
    for (auto [kernel, share] :
         llvm::zip(llvm::make_second_range(kernels), *shares))
      if (done + 1 < kernel.candidates.size() && share < kernel.share)
        std::tie(kernel.best, kernel.share) = std::pair(done + 1, share);
  }

  // The best of many measurements is partly luck, so the winners run again.
  auto bestOf = [](const Kernel &kernel) { return kernel.best; };
  double total = 1;
  if (Tuning winners = choose(bestOf); !winners.schedules.empty()) {
    auto shares = compare(winners);
    if (!shares)
      return shares.takeError();
    // A schedule may also slow down the kernels after it.
    total = std::min(shares->back(), 1.0);
    for (auto [kernel, share] :
         llvm::zip(llvm::make_second_range(kernels), *shares))
      if (share > largestShare || total == 1)
        kernel.best = 0;
  }
  Tuning tuning = choose(bestOf);
  options.diagnose(
      {Diagnostic::Note,
       llvm::formatv(
           "after {0} of {1} trials, {2} of {3} distinct kernels have "
           "a faster schedule; all now take about {4:P0} of the time",
           done, trials, tuning.schedules.size(), kernels.size(),
           tuning.schedules.empty() ? 1.0 : total)});
  return tuning;
}

llvm::Expected<Tuning> thunderc::tune(mlir::ModuleOp module, const Cpu &cpu,
                                      const Options &options,
                                      const WeightMatches &weights) {
  return Tuner(module, cpu, options, weights).run();
}
