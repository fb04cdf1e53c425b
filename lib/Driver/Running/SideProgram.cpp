//===- SideProgram.cpp - A module that the compiler runs itself -----------===//

#include "Running/SideProgram.h"
#include "Generate/Generate.h"
#include "Pipeline.h"

#include "thunderc/Kernel/Targets.h"

#include "llvm/Support/FileUtilities.h"

using namespace thunderc;

llvm::Expected<SideProgram> SideProgram::build(mlir::ModuleOp module,
                                               const Cpu &cpu,
                                               const Options &given,
                                               const WeightMatches &weights,
                                               function_ref<void()> onKernels) {
  module->setAttr(kernel::targetAttrName, cpu.describe(module.getContext()));
  Options options{.winograd = given.winograd};
  options.weights = given.weights;
  Compiled compiled{.weights = weights};
  Prepare prepare;
  mlir::TimingScope untimed;
  auto advance = [&](Level from, Level to) {
    return succeeded(runPipeline(module, from, to, options, untimed, prepare));
  };
  bool isScheduled = advance(Level::Simplified, Level::Kernels);
  if (isScheduled && onKernels)
    onKernels();
  if (!isScheduled || !advance(Level::Kernels, Level::Loops))
    return llvm::createStringError("cannot compile the program for this host");
  if (llvm::Error error =
          generate(module, *prepare, cpu.clone(), options, "", compiled))
    return error;

  llvm::SmallString<128> path;
  if (std::error_code error =
          llvm::sys::fs::createTemporaryFile("thunderc", "so", path))
    return llvm::createStringError("cannot make a temporary file: " +
                                   error.message());
  llvm::FileRemover remover(path);
  if (llvm::Error error = writeOutput(path, compiled, options))
    return error;
  SideProgram program;
  try {
    program.library = std::make_unique<LoadedLibrary>(path.str().str());
  } catch (const std::runtime_error &error) {
    return llvm::createStringError(error.what());
  }
  return program;
}

llvm::Error SideProgram::reset() const {
  thunderc_context own = {.size = sizeof(own)};
  if (api().reset && api().reset(&own) != THUNDERC_OK)
    return llvm::createStringError(own.message);
  return llvm::Error::success();
}

llvm::Error SideProgram::call(size_t entry, ArrayRef<thunderc_value> arguments,
                              std::vector<thunderc_value> &results) const {
  // A fixed seed, so that the compiler's output is reproducible.
  thunderc_generator generator = {};
  thunderc_context own = context;
  own.entry = entries()[entry]->name;
  own.generator = &generator;
  results.resize(entries()[entry]->num_results);
  if (api().call(arguments.data(), arguments.size(), results.data(),
                 results.size(), &own) != THUNDERC_OK)
    return llvm::createStringError(own.message);
  return llvm::Error::success();
}
