//===- Pipeline.cpp - The passes, in order --------------------------------===//
//
// A comment on a pass says what it has to come after, or before.
//
//===----------------------------------------------------------------------===//

#include "Pipeline.h"

#include "thunderc/CodeGen/Passes.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Targets.h"
#include "thunderc/Prims/Passes.h"

using namespace thunderc;
using namespace thunderc::kernel;
using mlir::ModuleOp;
using mlir::OpPassManager;
using mlir::func::FuncOp;

namespace {
struct Choices : mlir::PassPipelineOptions<Choices> {
  Option<bool> optimize{*this, "optimize", llvm::cl::desc("Simplify and fuse"),
                        llvm::cl::init(true)};
  Option<Winograd> winograd{
      *this, "winograd", llvm::cl::init(Winograd::Guarded),
      llvm::cl::values(clEnumValN(Winograd::Never, "never", ""),
                       clEnumValN(Winograd::Guarded, "guarded", ""),
                       clEnumValN(Winograd::Always, "always", ""))};
  Option<bool> tensorCores{*this, "tensor-cores",
                           llvm::cl::desc("Every GPU has them"),
                           llvm::cl::init(true)};
};

/// What a target adds before fold-constants, after it, and to reach loops.
struct TargetPasses {
  void (*lower)(OpPassManager &, const Choices &);
  void (*schedule)(OpPassManager &, const Choices &);
  std::unique_ptr<mlir::Pass> (*createEmit)();
};
} // namespace

static void addSimplification(OpPassManager &passes, const Choices &choices) {
  // The strides have decided which writes are seen through which views.
  passes.addPass(prims::createFunctionalize());
  // These two work on values, not on writes.
  passes.addPass(prims::createSplitComplex());
  passes.addPass(prims::createExpandMoments());
  if (choices.optimize)
    passes.addPass(prims::createSimplify());
}

/// A cache of `minKeys` repays the small kernels that find its filled part.
static void addLowering(OpPassManager &passes, const Choices &choices,
                        int64_t minKeys) {
  // Attention has been matched by now, in the form in which it was written.
  if (choices.optimize) {
    passes.addPass(prims::createLimitKeys({.minKeys = minKeys}));
    passes.addPass(prims::createNarrowTensors());
    passes.addPass(prims::createReduceRowsFirst());
    // Last of these, since the others know only `dot`.
    passes.addPass(createMultiplyIntegers());
  }
  passes.addPass(createLowerToKernels({.eager = !choices.optimize}));
  // Every later pass reads strides off linear indices.
  passes.addPass(createCollapseAxes());
  // Before packing, which is free for a constant.
  passes.addPass(createMarkConstants());
  passes.addPass(createTabulateConstants());
}

static void addFusion(OpPassManager &passes, const Choices &choices) {
  if (!choices.optimize)
    return;
  // First, or fusion would tie invariant work to the rest of its loop.
  passes.addPass(createHoistInvariants());
  passes.addPass(createFuseKernels());
}

static void addMemoryPlanning(OpPassManager &passes, const Choices &choices) {
  // Once no pass adds a buffer or moves a step.
  passes.addPass(createPlanMemory());
  // Last, since a subview hides which buffer a nest touches.
  if (choices.optimize)
    passes.addNestedPass<FuncOp>(createShareKernels());
}

static void lowerForCpu(OpPassManager &passes, const Choices &choices) {
  passes.addPass(choices.optimize ? prims::createFuseAttention()
                                  : prims::createExpandAttention());
  if (choices.optimize)
    passes.addPass(prims::createGroupProducts());
  addLowering(passes, choices, /*minKeys=*/128);
  if (!choices.optimize)
    return;
  // Before fusion, while a nest has one reduction at most.
  passes.addPass(createUngroupChannels());
  // Before fusion, so that each copy can join the nest that makes its operand.
  passes.addPass(createPackOperands());
  addFusion(passes, choices);
  // Again, since fusion inlines some of the tables.
  passes.addPass(createUngroupChannels());
  passes.addPass(createSplitScans());
  // These three make new products, which need tiles.
  if (choices.winograd != Winograd::Never)
    passes.addPass(
        createWinograd({.guarded = choices.winograd == Winograd::Guarded}));
  passes.addPass(createSplitProducts());
  passes.addPass(createInterleaveRows());
  // After fusion, which settles how a product's result lies.
  passes.addPass(createChooseTiles());
  // The next three read the tiles.
  passes.addPass(createJamRows());
  passes.addPass(createPackPanels());
  passes.addPass(createUnrollWindows());
  // Again, for the panels of experts.
  passes.addPass(createTabulateConstants());
  // An unrolled window may leave a short inner axis.
  passes.addPass(createUnrollAxes());
  // Again, for the panels.
  passes.addPass(createHoistInvariants());
}

static void scheduleForCpu(OpPassManager &passes, const Choices &choices) {
  // After fusion, which has removed the copies that can be done in place.
  if (choices.optimize) {
    passes.addPass(createSwapCarries());
    // Each version then gets its own schedule.
    passes.addPass(createVersionShortAxes());
  }
  passes.addPass(createScheduleKernels());
  // It reads the schedules, and changes lifetimes.
  if (choices.optimize)
    passes.addPass(createGroupSmallNests());
  addMemoryPlanning(passes, choices);
}

static void lowerForGpu(OpPassManager &passes, const Choices &choices) {
  bool fusesAttention = choices.optimize && choices.tensorCores;
  if (fusesAttention)
    passes.addPass(prims::createFuseAttention());
  // This takes apart what the fused kernel cannot do.
  passes.addPass(prims::createExpandAttention({.forGpu = fusesAttention}));
  // The host waits for the GPU in each iteration of these loops.
  if (choices.optimize)
    passes.addPass(prims::createGroupProducts({.minRows = 8, .packs = false}));
  addLowering(passes, choices, /*minKeys=*/2048);
  // Products that are still not ready for tensor cores then go to cuBLAS.
  passes.addPass(createPackFactors());
  passes.addPass(createCallBlas());
  addFusion(passes, choices);
  // Only now is it known what epilogue cuBLAS would cost.
  passes.addPass(createCallBlas({.afterFusion = true}));
  // The epilogues that this leaves can join their users.
  if (choices.optimize)
    passes.addPass(createFuseKernels());
  // After fusion, which needs the rows as an axis.
  passes.addPass(createUnrollRows());
}

static void scheduleForGpu(OpPassManager &passes, const Choices &choices) {
  if (choices.optimize) {
    passes.addPass(createSwapCarries());
    // Its copies for symbolic sizes are versions, which the next pass leaves
    // alone.
    passes.addNestedPass<FuncOp>(createCoarsenWindows());
  }
  // Each version then gets its own schedule.
  passes.addNestedPass<FuncOp>(createAddVersions());
  passes.addPass(createScheduleKernels());
  // Before grouping, to which a check that is not deferred is a barrier.
  passes.addPass(createDeferChecks());
  if (choices.optimize) {
    // It reads the schedules, and changes lifetimes.
    passes.addPass(createGroupLaunches());
    // A launch is copied as a whole.
    passes.addNestedPass<FuncOp>(createVersionTiles());
  }
  addMemoryPlanning(passes, choices);
}

static constexpr TargetPasses cpuPasses{lowerForCpu, scheduleForCpu,
                                        createEmitCpu};
static constexpr TargetPasses gpuPasses{lowerForGpu, scheduleForGpu,
                                        createEmitCuda};

void thunderc::registerPipelines() {
  auto add = [](StringRef name, StringRef target, TargetPasses own) {
    mlir::PassPipelineRegistration<Choices>(
        name, "From imported prims to scheduled kernels",
        [=](OpPassManager &passes, const Choices &choices) {
          if (!target.empty())
            passes.addPass(createSetTarget({target.str()}));
          passes.addPass(prims::createPropagateStrides());
          addSimplification(passes, choices);
          own.lower(passes, choices);
          passes.addPass(createFoldConstants());
          own.schedule(passes, choices);
        });
  };
  add("cpu-pipeline", "", cpuPasses);
  add("cuda-pipeline", "#kernel.gpu<oldest = 80, newest = 90>", gpuPasses);
}

/// Runs the passes that `add` adds on each module.
static bool run(llvm::ArrayRef<ModuleOp> modules, mlir::TimingScope *timing,
                function_ref<void(OpPassManager &)> add) {
  mlir::PassManager passes(modules.front()->getContext());
  // thunderc-opt verifies after every pass; here that would double their time.
  passes.enableVerifier(false);
  if (timing)
    passes.enableTiming(*timing);
  add(passes);
  return llvm::all_of(
      modules, [&](ModuleOp module) { return succeeded(passes.run(module)); });
}

mlir::LogicalResult thunderc::runPipeline(llvm::ArrayRef<ModuleOp> variants,
                                          Level from, Level to,
                                          const Options &options,
                                          mlir::TimingScope &timing,
                                          Prepare &prepare) {
  ModuleOp first = variants.front();
  const TargetPasses &own = options.gpu ? gpuPasses : cpuPasses;
  Choices choices;
  choices.optimize = options.optimize;
  choices.winograd = options.winograd;
  auto reaches = [&](Level level) { return from < level && level <= to; };
  choices.tensorCores =
      reaches(Level::Kernels) && gpuOf(first).hasTensorCores();
  if (!run(variants, &timing, [&](OpPassManager &passes) {
        if (reaches(Level::Strides))
          passes.addPass(prims::createPropagateStrides());
        if (reaches(Level::Simplified))
          addSimplification(passes, choices);
        if (reaches(Level::Kernels))
          own.lower(passes, choices);
      }))
    return mlir::failure();

  if (reaches(Level::Kernels)) {
    // Within one module, the variants share what they pack alike.
    for (ModuleOp other : variants.drop_front())
      first.push_back(other);
    bool folded = run(first, &timing, [](OpPassManager &passes) {
      passes.addPass(createFoldConstants());
    });
    for (ModuleOp other : variants.drop_front())
      other->remove();
    prepare = setAside(first);
    if (!folded)
      return mlir::failure();
  }
  return mlir::success(run(variants, &timing, [&](OpPassManager &passes) {
    if (reaches(Level::Kernels))
      own.schedule(passes, choices);
    if (reaches(Level::Loops))
      passes.addPass(own.createEmit());
  }));
}

mlir::LogicalResult thunderc::runPreparePipeline(ModuleOp prepare,
                                                 bool optimize) {
  Choices choices;
  choices.optimize = optimize;
  return mlir::success(run(prepare, nullptr, [&](OpPassManager &passes) {
    addFusion(passes, choices);
    // Only now, so that fold-constants has seen each copy as it was made.
    if (optimize)
      passes.addPass(createUnrollAxes());
    scheduleForCpu(passes, choices);
    passes.addPass(createEmitCpu());
  }));
}
