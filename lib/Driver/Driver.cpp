//===- Driver.cpp - The pipeline ------------------------------------------===//

#include "thunderc/Driver/Driver.h"
#include "Diagnostics/DiagnosticHandler.h"
#include "Diagnostics/Timing.h"
#include "Entries/Entries.h"
#include "Generate/Generate.h"
#include "Inspect/Inspect.h"
#include "Output/Header.h"
#include "Pipeline.h"
#include "Quantize/Quantize.h"
#include "ReadBack/ReadBack.h"
#include "Tune/Tune.h"
#include "Weights/Bind.h"
#include "Weights/Checksums.h"
#include "Weights/Prepare.h"
#include "Weights/Values.h"

#include "thunderc/CodeGen/Passes.h"
#include "thunderc/Kernel/Targets.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/EntryDialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

using namespace thunderc;

llvm::ArrayRef<LevelInfo> thunderc::levels() {
  static constexpr LevelInfo all[] = {
      {"json", ".json", "the trace, as JSON"},
      {"prims", ".mlir", "the prims dialect, as imported"},
      {"strides", ".mlir", "the same, with eager's strides"},
      {"simplified", ".mlir", "the same, free of writes and simplified"},
      {"kernels", ".mlir", "the kernel dialect: fused, scheduled and planned"},
      {"dot", ".dot", "the kernels as a graph, for Graphviz"},
      {"loops", ".mlir", "loops over vectors, in MLIR's own dialects"},
      {"llvm", ".ll", "LLVM IR"},
      {"ptx", ".ptx", "the device code, with --target cuda"},
      {"asm", ".s", "assembly"},
      {"library", ".so", "a shared library"},
  };
  return all;
}

void thunderc::registerDialects(mlir::DialectRegistry &registry) {
  registry
      .insert<prims::PrimsDialect, entry::EntryDialect, kernel::KernelDialect,
              mlir::func::FuncDialect, mlir::arith::ArithDialect,
              mlir::math::MathDialect, mlir::scf::SCFDialect,
              mlir::vector::VectorDialect, mlir::LLVM::LLVMDialect>();
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
  registerCudaDialects(registry);
}

static std::string printed(function_ref<void(llvm::raw_ostream &)> print) {
  std::string text;
  llvm::raw_string_ostream os(text);
  print(os);
  return text;
}

std::string thunderc::targetName(const Cpu &cpu, const Options &options) {
  return options.gpu ? "cuda" : cpu.name();
}

static mlir::Attribute describe(const GpuOptions &gpu,
                                mlir::MLIRContext *context) {
  context->loadDialect<kernel::KernelDialect>();
  auto [oldest, newest] = std::ranges::minmax(gpu.archs);
  return kernel::GpuAttr::get(context, oldest, newest,
                              kernel::GpuAttr::defaultMultiprocessors,
                              gpu.tf32Products, gpu.tf32Convolutions);
}

/// The 16-bit types that cost nothing to widen. A GPU's products would need a
/// wide copy in each call.
static SmallVector<DType> halvesFor(const Cpu &cpu, const Options &options) {
  if (options.gpu || options.quantize)
    return {};
  const Cpu &oldest =
      options.olderCpus.empty() ? cpu : options.olderCpus.back();
  if (oldest.architecture() == Architecture::X86 &&
      !llvm::is_contained(oldest.features(), "f16c"))
    return {DType::BF16};
  return {DType::BF16, DType::F16};
}

/// The line of the record that says which weights its checksum is of.
static std::string recordWeights(mlir::ModuleOp module, mlir::ModuleOp prepare,
                                 const Signature &unbound,
                                 ArrayRef<BoundWeight> bound, bool areChanged,
                                 Compiled &compiled) {
  std::vector<Tree> state = Signature::of(entriesOf(module).front()).state;
  if (!prepare)
    return state.empty() ? "" : recordSources(unbound, {}, state);
  std::vector<Tree> weights =
      Signature::of(entriesOf(prepare).front()).arguments.items;
  if (areChanged || llvm::any_of(bound, std::mem_fn(&BoundWeight::isMerged))) {
    weights.clear();
    for (const BoundWeight &weight : bound) {
      weights.push_back({.name = weight.label});
      compiled.sources.push_back(weight.bytes);
    }
  }
  return recordSources(unbound, weights, state);
}

/// Does what the options ask of the finished kernels, before they become loops.
static mlir::LogicalResult inspect(ArrayRef<mlir::ModuleOp> variants,
                                   Level level, const llvm::SourceMgr &sources,
                                   const Options &options, Compiled &compiled) {
  mlir::ModuleOp module = variants.front();
  if (level > Level::Kernels && (options.explain || options.profile))
    return mlir::emitError(module.getLoc(),
                           "--explain and -g need kernels, and this IR has "
                           "only loops");
  if (options.explain)
    compiled.explanation = explain(module, sources, options.optimize);
  if (options.profile && options.emit >= Level::Loops)
    for (mlir::ModuleOp variant : variants)
      markForProfile(variant, sources);
  return options.header ? makeHeader(module, options.name,
                                     options.gpu.has_value(), compiled.header)
                        : mlir::success();
}

std::optional<Compiled> thunderc::compile(llvm::SourceMgr &sources,
                                          const Cpu &cpu,
                                          const Options &options) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  DiagnosticHandler diagnostics(sources, context, options.diagnose);

  Level level = Level::Prims;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Prepare prepare;
  std::string record;
  std::vector<std::vector<WeightFile>> files;
  if (options.entries.empty() && isIr(sources)) {
    module = readBack(sources, context, targetName(cpu, options), options.emit,
                      level, prepare);
  } else if (options.emit == Level::Json) {
    bool converted = false;
    std::string json = printed([&](llvm::raw_ostream &os) {
      converted =
          succeeded(printJsonTrace(sources, context, os, options.import));
    });
    return converted ? std::optional(Compiled{.bytes = json}) : std::nullopt;
  } else {
    module = timed(options.timer, "import", [&] {
      return importEntries(sources, context, options, files,
                           options.emit == Level::Library ? &record : nullptr);
    });
  }
  if (!module)
    return std::nullopt;
  // Emitted IR has no files of its own.
  files.resize(entriesOf(*module).size(), options.weights);
  Signature unbound =
      record.empty() ? Signature() : Signature::of(entriesOf(*module).front());
  Compiled compiled;
  std::vector<BoundWeight> bound;
  if (level == Level::Prims && !hasWeights(*module) &&
      failed(timed(options.timer, "bind weights", [&] {
        return bindWeights(*module, files, ownsState(sources, options), options,
                           compiled.weights, bound);
      })))
    return std::nullopt;
  if (!options.weights.empty() && level != Level::Prims && !prepare &&
      !hasWeights(*module)) {
    module->emitError("this IR has no weights, and it is too late to bind "
                      "them; emit it with --weights");
    return std::nullopt;
  }

  if (!bound.empty() && !options.mayReplaceWeights && options.optimize)
    timed(options.timer, "bind weights", [&] {
      noteValues(*module, compiled.weights, halvesFor(cpu, options));
    });

  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> copies;
  SmallVector<mlir::ModuleOp> variants{*module};
  auto advance = [&](Level goal) {
    mlir::TimingScope timing(
        mlir::Timer(options.timer)
            .nest(goal <= Level::Kernels ? "to kernels" : "to loops"));
    Level from = std::exchange(level, std::max(level, goal));
    return runPipeline(variants, from, goal, options, timing, prepare);
  };
  std::string formats;
  if (options.quantize && options.emit >= Level::Simplified) {
    if (failed(advance(Level::Simplified)))
      return std::nullopt;
    if (llvm::Error error = timed(options.timer, "quantize", [&] {
          return quantize(*module, cpu, options, compiled).moveInto(formats);
        })) {
      options.diagnose({.message = toString(std::move(error))});
      return std::nullopt;
    }
  }
  if (!options.olderCpus.empty() &&
      (level >= Level::Kernels || options.emit != Level::Library ||
       options.gpu)) {
    module->emitError("several CPUs need a CPU library as the output, and an "
                      "input that is not yet scheduled");
    return std::nullopt;
  }
  for (const Cpu &older : options.olderCpus) {
    variants.push_back(*copies.emplace_back(module->clone()));
    variants.back()->setAttr(kernel::targetAttrName, older.describe(&context));
  }
  if (level < Level::Kernels && options.emit >= Level::Kernels)
    module.get()->setAttr(kernel::targetAttrName,
                          options.gpu ? describe(*options.gpu, &context)
                                      : cpu.describe(&context));
  if (cpu.architecture() != Architecture::X86)
    module.get()->setAttr(mlir::LLVM::LLVMDialect::getTargetTripleAttrName(),
                          mlir::StringAttr::get(&context, cpu.triple()));
  std::optional<Tuning> tuning = options.tuning;
  if ((tuning || options.tune) && level >= Level::Kernels) {
    module->emitError("tuning needs an input that is not yet scheduled");
    return std::nullopt;
  }
  if (options.tune) {
    if (failed(advance(Level::Simplified)))
      return std::nullopt;
    if (llvm::Error error = timed(options.timer, "tune", [&] {
          return tune(*module, cpu, options, compiled.weights).moveInto(tuning);
        })) {
      options.diagnose(
          {.message = "cannot tune: " + toString(std::move(error))});
      return std::nullopt;
    }
    compiled.tuning = tuning->print();
  }
  if (tuning)
    requestSchedules(*module, *tuning);
  if (failed(advance(std::min(options.emit, Level::Kernels))))
    return std::nullopt;
  if (tuning)
    warnOfUnused(*tuning, takeTunedNests(*module), options);
  if (failed(inspect(variants, level, sources, options, compiled)) ||
      failed(advance(options.emit)))
    return std::nullopt;

  if (options.explain)
    compiled.explanation += formats;
  if (!record.empty())
    record += recordWeights(*module, *prepare, unbound, bound,
                            options.quantize.has_value(), compiled);
  if (options.emit >= Level::Llvm) {
    if (llvm::Error error =
            generate(variants, *prepare, cpu, options, record, compiled)) {
      options.diagnose({.message = toString(std::move(error))});
      return std::nullopt;
    }
  } else if (options.emit == Level::Dot) {
    compiled.bytes = drawGraph(*module, sources);
  } else {
    markLevel(*module, options.emit, targetName(cpu, options));
    if (prepare)
      module->push_back(prepare.release());
    compiled.bytes =
        printed([&](llvm::raw_ostream &os) { os << *module << '\n'; });
  }
  return compiled;
}
