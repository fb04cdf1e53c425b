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
#include "ReadBack/Verify.h"
#include "ReadBack/WeightsRecord.h"
#include "Tune/Candidates.h"
#include "Tune/Tuner.h"
#include "Weights/Bind.h"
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
using mlir::LogicalResult;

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

namespace {
/// Takes one module from the input to what the options ask for. A method that
/// fails has reported why.
class Compilation {
public:
  Compilation(llvm::SourceMgr &sources, mlir::MLIRContext &context,
              const Cpu &cpu, const Options &options)
      : sources(sources), context(context), cpu(cpu), options(options) {}

  std::optional<Compiled> run() {
    if (failed(read()) || failed(bind()) || failed(quantizeWeights()) ||
        failed(setTargets()) || failed(schedule()) || failed(inspect()) ||
        failed(advance(options.emit)) || failed(emit()))
      return std::nullopt;
    return std::move(compiled);
  }

private:
  LogicalResult read();
  LogicalResult bind();
  LogicalResult quantizeWeights();
  LogicalResult setTargets();
  LogicalResult schedule();
  /// Does what the options ask of finished kernels, before they become loops.
  LogicalResult inspect();
  LogicalResult emit();

  /// Runs the passes up to that level, unless the module is past it.
  LogicalResult advance(Level goal);
  LogicalResult report(llvm::Error error, StringRef prefix = "") const;

  llvm::SourceMgr &sources;
  mlir::MLIRContext &context;
  const Cpu &cpu;
  const Options &options;

  mlir::OwningOpRef<mlir::ModuleOp> module;
  Level level = Level::Prims;
  Prepare prepare;
  /// For each of the older CPUs.
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> copies;
  /// The module, and then those.
  SmallVector<mlir::ModuleOp> variants;
  /// By entry.
  std::vector<std::vector<WeightFile>> files;
  std::vector<BoundWeight> bound;
  /// For --verify. Empty unless a library is made from traces or archives.
  std::string record;
  /// What --explain says of the quantised weights.
  std::string formats;
  Compiled compiled;
};
} // namespace

LogicalResult Compilation::report(llvm::Error error, StringRef prefix) const {
  if (!error)
    return mlir::success();
  options.diagnose({.message = prefix.str() + toString(std::move(error))});
  return mlir::failure();
}

LogicalResult Compilation::advance(Level goal) {
  mlir::TimingScope timing(
      mlir::Timer(options.timer)
          .nest(goal <= Level::Kernels ? "to kernels" : "to loops"));
  Level from = std::exchange(level, std::max(level, goal));
  return runPipeline(variants, from, goal, options, timing, prepare);
}

LogicalResult Compilation::read() {
  if (options.entries.empty() && isIr(sources)) {
    module = readBack(sources, context, targetName(cpu, options), options.emit,
                      level, prepare);
  } else {
    mlir::TimingScope timing(mlir::Timer(options.timer).nest("import"));
    std::vector<std::string> names = entryNamesOf(sources, options);
    bool records = options.emit == Level::Library;
    module = importEntries(
        sources, context, options, files,
        [&](size_t entry, llvm::SourceMgr &input, const ImportOptions &own) {
          std::string lines;
          auto imported =
              importTrace(input, context, own, records ? &lines : nullptr);
          if (records)
            record += recordHeading(names[entry]) + lines;
          return imported;
        });
  }
  if (!module)
    return mlir::failure();
  // Emitted IR has no files of its own.
  files.resize(entriesOf(*module).size(), options.weights);
  variants = {*module};
  return mlir::success();
}

LogicalResult Compilation::bind() {
  if (level != Level::Prims) {
    if (options.weights.empty() || prepare || hasWeights(*module))
      return mlir::success();
    return module->emitError("this IR has no weights, and it is too late to "
                             "bind them; emit it with --weights");
  }
  if (hasWeights(*module))
    return mlir::success();
  mlir::TimingScope timing(mlir::Timer(options.timer).nest("bind weights"));
  if (failed(bindWeights(*module, files, ownsState(sources, options), options,
                         compiled.weights, bound)))
    return mlir::failure();
  if (!bound.empty() && !options.mayReplaceWeights && options.optimize)
    noteValues(*module, compiled.weights, halvesFor(cpu, options));
  return mlir::success();
}

LogicalResult Compilation::quantizeWeights() {
  if (!options.quantize || options.emit < Level::Simplified)
    return mlir::success();
  if (failed(advance(Level::Simplified)))
    return mlir::failure();
  return report(timed(options.timer, "quantize", [&] {
    return quantize(*module, cpu, options, compiled).moveInto(formats);
  }));
}

LogicalResult Compilation::setTargets() {
  if (!options.olderCpus.empty() &&
      (level >= Level::Kernels || options.emit != Level::Library ||
       options.gpu))
    return module->emitError("several CPUs need a CPU library as the output, "
                             "and an input that is not yet scheduled");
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
  return mlir::success();
}

LogicalResult Compilation::schedule() {
  if (!options.tune && !options.tuning)
    return advance(std::min(options.emit, Level::Kernels));
  if (level >= Level::Kernels)
    return module->emitError("tuning needs an input that is not yet scheduled");
  Tuning tuning = options.tuning.value_or(Tuning());
  if (options.tune) {
    auto measure = [&] {
      return tune(*module, cpu, options, compiled.weights).moveInto(tuning);
    };
    if (failed(advance(Level::Simplified)) ||
        failed(report(timed(options.timer, "tune", measure), "cannot tune: ")))
      return mlir::failure();
    compiled.tuning = tuning.print();
  }
  attachTuning(*module, tuning);
  if (failed(advance(Level::Kernels)))
    return mlir::failure();
  warnOfUnused(tuning, takeCandidates(*module), options.diagnose);
  return mlir::success();
}

LogicalResult Compilation::inspect() {
  if (level > Level::Kernels && (options.explain || options.profile))
    return mlir::emitError(module->getLoc(),
                           "--explain and -g need kernels, and this IR has "
                           "only loops");
  if (options.explain)
    compiled.explanation =
        explain(*module, sources, options.optimize) + formats;
  if (options.profile && options.emit >= Level::Loops)
    for (mlir::ModuleOp variant : variants)
      markForProfile(variant, sources);
  return options.header ? makeHeader(*module, options.name,
                                     options.gpu.has_value(), compiled.header)
                        : mlir::success();
}

LogicalResult Compilation::emit() {
  if (!record.empty())
    record += recordWeights(bound, *prepare, options.quantize.has_value(),
                            compiled.sources);
  if (options.emit >= Level::Llvm)
    return report(generate(variants, *prepare, cpu, options, record, compiled));
  if (options.emit == Level::Dot) {
    compiled.bytes = drawGraph(*module, sources);
    return mlir::success();
  }
  markLevel(*module, options.emit, targetName(cpu, options));
  if (prepare)
    module->push_back(prepare.release());
  llvm::raw_string_ostream(compiled.bytes) << *module << '\n';
  return mlir::success();
}

std::optional<Compiled> thunderc::compile(llvm::SourceMgr &sources,
                                          const Cpu &cpu,
                                          const Options &options) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  DiagnosticHandler diagnostics(sources, context, options.diagnose);
  // IR cannot become JSON, and reading it back reports that.
  if (options.emit != Level::Json || isIr(sources))
    return Compilation(sources, context, cpu, options).run();
  Compiled json;
  llvm::raw_string_ostream os(json.bytes);
  if (failed(printJsonTrace(sources, context, os, options.import)))
    return std::nullopt;
  return json;
}
