//===- Ptx.cpp - From LLVM IR to PTX --------------------------------------===//

#include "Emit.h"

#include "thunderc/Target/Gpu.h"

#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace thunderc;

static std::unique_ptr<llvm::TargetMachine> createTarget(unsigned arch) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;

  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, "sm_" + std::to_string(arch), "+ptx71",
                                options, std::nullopt));
}

llvm::Error CudaToolkit::optimize(llvm::Module &module, unsigned arch) const {
  std::unique_ptr<llvm::TargetMachine> target = createTarget(arch);
  auto retarget = [&](llvm::Module &code) {
    code.setTargetTriple(target->getTargetTriple());
    code.setDataLayout(target->createDataLayout());
  };
  retarget(module);
  if (llvm::any_of(module, [](const llvm::Function &f) {
        return f.getName().starts_with("__nv_");
      })) {
    llvm::SMDiagnostic diagnostic;
    std::unique_ptr<llvm::Module> library =
        llvm::getLazyIRFileModule(libdevice, diagnostic, module.getContext());
    if (library)
      retarget(*library);
    if (!library || llvm::Linker::linkModules(module, std::move(library),
                                              llvm::Linker::LinkOnlyNeeded))
      return llvm::createStringError("cannot link " + libdevice + ": " +
                                     diagnostic.getMessage());
  }
  for (llvm::GlobalValue &value : module.global_values()) {
    auto *function = llvm::dyn_cast<llvm::Function>(&value);
    if (!value.isDeclaration() &&
        (!function || !function->hasKernelCallingConv()))
      value.setLinkage(llvm::GlobalValue::InternalLinkage);
  }

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = tuning.SLPVectorization = false;
  llvm::PassBuilder builder(target.get(), tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2)
      .run(module, modules);
  return llvm::Error::success();
}

std::string CudaToolkit::toPtx(llvm::Module &module, unsigned arch) {
  return emitCode(*createTarget(arch), module,
                  llvm::CodeGenFileType::AssemblyFile);
}
