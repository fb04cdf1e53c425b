//===- Driver.cpp - The pipeline ------------------------------------------===//

#include "thunderc/Driver/Driver.h"
#include "Diagnostics.h"
#include "ReadBack.h"

#include "thunderc/CodeGen/Passes.h"
#include "thunderc/Kernel/Ops.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Signature.h"
#include "thunderc/Target/Descriptor.h"
#include "thunderc/Target/Link.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"

using namespace thunderc;

llvm::ArrayRef<LevelInfo> thunderc::levels() {
  static constexpr LevelInfo all[] = {
      {"json", "the trace, as JSON"},
      {"prims", "the prims dialect, as imported"},
      {"strides", "the same, with eager's strides"},
      {"simplified", "the same, free of writes and simplified"},
      {"kernels", "the kernel dialect: fused, scheduled and planned"},
      {"loops", "loops over vectors, in MLIR's own dialects"},
      {"llvm", "LLVM IR"},
      {"asm", "assembly"},
      {"library", "a shared library"},
  };
  return all;
}

void thunderc::registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<prims::PrimsDialect, kernel::KernelDialect,
                  mlir::func::FuncDialect, mlir::arith::ArithDialect,
                  mlir::math::MathDialect, mlir::scf::SCFDialect,
                  mlir::vector::VectorDialect, mlir::LLVM::LLVMDialect>();
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
}

/// Adds the passes that lead to `level` from the one before it.
static void addPasses(mlir::PassManager &passes, Level level, bool optimize) {
  switch (level) {
  case Level::Strides:
    passes.addPass(prims::createPropagateStrides());
    break;
  case Level::Simplified:
    passes.addPass(prims::createFunctionalize());
    passes.addPass(prims::createSplitComplex());
    passes.addPass(prims::createExpandMoments());
    if (optimize)
      passes.addPass(prims::createSimplify());
    break;
  case Level::Kernels:
    passes.addPass(kernel::createLowerToKernels({.eager = !optimize}));
    passes.addPass(kernel::createCollapseAxes());
    if (optimize) {
      passes.addPass(kernel::createPackOperands());
      passes.addPass(kernel::createFuseKernels());
    }
    passes.addPass(kernel::createSplitReductions());
    passes.addPass(kernel::createScheduleKernels());
    passes.addPass(kernel::createPlanMemory());
    break;
  case Level::Loops:
    passes.addPass(createEmitCpu());
    break;
  case Level::Llvm:
    passes.addPass(createLowerLoops());
    break;
  default:
    break;
  }
}

static std::string printed(function_ref<void(llvm::raw_ostream &)> print) {
  std::string text;
  llvm::raw_string_ostream os(text);
  print(os);
  return text;
}

/// The levels below MLIR.
static std::optional<std::string> generate(mlir::ModuleOp module,
                                           const Cpu &cpu, Level emit) {
  mlir::FailureOr<Signature> signature = Signature::read(module);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code =
      mlir::translateModuleToLLVMIR(module, context, "thunderc");
  if (failed(signature) || !code)
    return std::nullopt;
  cpu.optimize(*code);
  addDescriptor(*code, *signature, cpu.features());
  if (emit == Level::Llvm)
    return printed([&](llvm::raw_ostream &os) { os << *code; });
  if (emit == Level::Assembly)
    return cpu.compile(*code, llvm::CodeGenFileType::AssemblyFile);

  std::string object = cpu.compile(*code, llvm::CodeGenFileType::ObjectFile);
  llvm::Expected<std::string> library = linkSharedLibrary({object});
  if (library)
    return std::move(*library);
  mlir::emitError(module.getLoc(), toString(library.takeError()));
  return std::nullopt;
}

std::optional<std::string> thunderc::compile(llvm::SourceMgr &sources,
                                             const Cpu &cpu,
                                             const Options &options) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  DiagnosticPrinter diagnostics(sources, context);

  Level level = Level::Prims;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  if (isIr(sources)) {
    module = readBack(sources, context, cpu, options.emit, level);
  } else if (options.emit == Level::Json) {
    bool converted = false;
    std::string json = printed([&](llvm::raw_ostream &os) {
      converted =
          succeeded(printJsonTrace(sources, context, os, options.import));
    });
    return converted ? std::optional(json) : std::nullopt;
  } else {
    module = importTrace(sources, context, options.import);
  }
  if (!module)
    return std::nullopt;

  if (level < Level::Kernels && options.emit >= Level::Kernels)
    cpu.machine().write(*module);
  mlir::PassManager passes(&context);
  // thunderc-opt verifies after every pass; here that would double their time.
  passes.enableVerifier(false);
  for (auto next = llvm::to_underlying(level);
       next < llvm::to_underlying(options.emit);)
    addPasses(passes, static_cast<Level>(++next), options.optimize);
  if (failed(passes.run(*module)))
    return std::nullopt;
  if (options.emit >= Level::Llvm)
    return generate(*module, cpu, options.emit);
  markLevel(*module, options.emit, cpu);
  return printed([&](llvm::raw_ostream &os) { os << *module << '\n'; });
}
