//===- Jobs.cpp - Code generation on all cores ----------------------------===//

#include "Generate/Jobs.h"
#include "Diagnostics/Timing.h"
#include "Generate/Partition.h"

#include "thunderc/CodeGen/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ThreadPool.h"

using namespace thunderc;
using llvm::SmallVector;
using llvm::StringRef;

llvm::Error thunderc::untranslatable() {
  return llvm::createStringError("the module cannot be translated to LLVM IR");
}

std::unique_ptr<llvm::Module> thunderc::translate(mlir::ModuleOp module,
                                                  llvm::LLVMContext &context,
                                                  mlir::Timer timer) {
  mlir::PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(createLowerLoops());
  if (failed(timed(timer, "LowerLoops", [&] { return passes.run(module); })))
    return nullptr;
  return timed(timer, "translate to LLVM IR", [&] {
    return mlir::translateModuleToLLVMIR(module, context, "thunderc");
  });
}

void thunderc::optimize(llvm::Module &module, const Cpu &cpu,
                        mlir::Timer timer) {
  timed(timer, "LLVM's optimiser", [&] { cpu.optimize(module); });
}

std::string thunderc::generateCode(llvm::Module &module, const Cpu &cpu,
                                   mlir::Timer timer,
                                   llvm::CodeGenFileType type) {
  return timed(timer, "LLVM's code generator",
               [&] { return cpu.compile(module, type); });
}

static llvm::Expected<std::string>
compileKernels(mlir::ModuleOp part, mlir::Timer timer, const Cpu &cpu) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translate(part, context, timer);
  if (!module)
    return untranslatable();
  optimize(*module, cpu, timer);
  return generateCode(*module, cpu, timer);
}

void Jobs::addLibrary(mlir::ModuleOp module, const Cpu &cpu, Compile first,
                      std::string &library) {
  bool isLong = hasLongProgram(module);
  for (mlir::OwningOpRef<mlir::ModuleOp> &owner : splitOffKernels(module)) {
    mlir::ModuleOp part = *parts.emplace_back(std::move(owner));
    jobs.push_back({.ops = countOps(part),
                    .cpu = &cpu,
                    .compile = std::bind_front(compileKernels, part, timer),
                    .library = &library});
  }
  if (isLong)
    first = [first](const Cpu &own) {
      return first(own.clone(llvm::CodeGenOptLevel::None));
    };
  jobs.push_back({.ops = countOps(module),
                  .cpu = &cpu,
                  .compile = std::move(first),
                  .library = &library});
}

void Jobs::compileAll(mlir::MLIRContext &context) {
  auto compile = [](Job &job, const Cpu &cpu) {
    if (llvm::Error error = job.compile(cpu).moveInto(job.object))
      job.error = toString(std::move(error));
  };
  if (jobs.size() == 1)
    return compile(jobs.front(), *jobs.front().cpu);

  // Threads may not load dialects.
  mlir::DialectRegistry needed;
  createLowerLoops()->getDependentDialects(needed);
  context.appendDialectRegistry(needed);
  for (llvm::StringRef name : needed.getDialectNames())
    context.getOrLoadDialect(name);
  context.enableMultithreading();
  // The largest first, so that the threads end together.
  auto order = llvm::to_vector(llvm::make_pointer_range(jobs));
  llvm::sort(order, [](Job *a, Job *b) { return a->ops > b->ops; });
  llvm::ThreadPoolTaskGroup group(context.getThreadPool());
  for (Job *job : order)
    group.async([&, job] { compile(*job, job->cpu->clone()); });
  group.wait();
}

llvm::Error Jobs::run(mlir::MLIRContext &context) {
  compileAll(context);
  mlir::TimingScope linking(timer.nest("link"));
  llvm::MapVector<std::string *, SmallVector<StringRef>> libraries;
  for (const Job &job : jobs) {
    if (!job.error.empty())
      return llvm::createStringError(job.error);
    libraries[job.library].push_back(job.object);
  }
  for (auto &[library, objects] : libraries)
    if (llvm::Error error =
            linkLibrary(objects, linkOptions[library]).moveInto(*library))
      return error;
  return llvm::Error::success();
}
