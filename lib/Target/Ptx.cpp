//===- Ptx.cpp - From LLVM IR to PTX --------------------------------------===//

#include "Emit.h"

#include "thunderc/Target/Gpu.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace thunderc;

/// The oldest that will do, so that older drivers can compile it.
static llvm::StringRef isaVersion(const llvm::Module &module, PtxTarget ptx) {
  // Until 8.1, the parameters had to fit in 4 KB.
  constexpr size_t maxShortParameters = 512;
  if (llvm::any_of(module, [](const llvm::Function &function) {
        return function.arg_size() > maxShortParameters;
      }))
    return "+ptx81";
  return ptx.arch < 90 ? "+ptx71" : "+ptx80";
}

static std::unique_ptr<llvm::TargetMachine>
createTarget(const llvm::Module &module, PtxTarget ptx) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;

  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, ptx.name(), isaVersion(module, ptx),
                                options, std::nullopt));
}

/// libdevice asks whether to be precise. nvcc says yes, and LLVM would say no.
static void askForPrecision(llvm::Module &module) {
  llvm::Function *reflect = module.getFunction("__nvvm_reflect");
  if (!reflect)
    return;
  for (llvm::User *user : llvm::make_early_inc_range(reflect->users())) {
    auto *call = llvm::cast<llvm::CallInst>(user);
    llvm::StringRef question;
    if (llvm::getConstantStringInfo(call->getArgOperand(0), question) &&
        question.starts_with("__CUDA_PREC_")) {
      call->replaceAllUsesWith(llvm::ConstantInt::get(call->getType(), 1));
      call->eraseFromParent();
    }
  }
}

llvm::Error CudaToolkit::optimize(llvm::Module &module, PtxTarget ptx) const {
  std::unique_ptr<llvm::TargetMachine> target = createTarget(module, ptx);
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
    askForPrecision(module);
  }
  for (llvm::GlobalValue &value : module.global_values()) {
    auto *function = llvm::dyn_cast<llvm::Function>(&value);
    if (!value.isDeclaration() &&
        (!function || !function->hasKernelCallingConv()))
      value.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  // A warp has to run a matrix instruction together. MLIR cannot say so.
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : llvm::instructions(function))
      if (auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction);
          call && call->isInlineAsm() &&
          llvm::cast<llvm::InlineAsm>(call->getCalledOperand())
              ->getAsmString()
              .contains(".aligned"))
        call->setConvergent();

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

std::string CudaToolkit::toPtx(llvm::Module &module, PtxTarget target) {
  return emitCode(*createTarget(module, target), module,
                  llvm::CodeGenFileType::AssemblyFile);
}
