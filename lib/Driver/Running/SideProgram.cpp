//===- SideProgram.cpp - A module that the compiler runs itself -----------===//

#include "Running/SideProgram.h"
#include "Generate/Generate.h"
#include "Pipeline.h"

#include "thunderc/Kernel/Targets.h"
#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/UniqueOps.h"

#include "llvm/Support/FileUtilities.h"

using namespace thunderc;
using mlir::func::FuncOp;

void thunderc::setResults(FuncOp entry, ArrayRef<Value> results) {
  Signature signature = Signature::of(entry);
  signature.slots.resize(signature.numArgumentSlots);
  signature.results = {.kind = Tree::Kind::Tuple};
  Operation *terminator = entry.front().getTerminator();
  prims::Builder b(terminator);
  terminator->setOperands(llvm::map_to_vector(results, [&](Value result) {
    ArrayRef<Expr> sizes = prims::sizesOf(result);
    signature.results.items.push_back(
        {.kind = Tree::Kind::Tensor,
         .slot = static_cast<unsigned>(signature.slots.size())});
    signature.slots.push_back(
        {.sizes = Exprs(sizes), .strides = contiguousStrides(sizes)});
    return b.convert(result, DType::F32);
  }));
  signature.write(entry);
  prims::updateType(entry);
  eraseDeadOps(entry.front());
  // The compiler's own arguments never overlap.
  if (Operation *aliased = aliasedVariantOf(entry))
    aliased->erase();
}

llvm::Expected<SideProgram> SideProgram::build(mlir::ModuleOp module, Code code,
                                               const WeightMatches &weights) {
  Cpu cpu = cantFail(Cpu::create(code == Native ? "native" : baselineCpu));
  return build(module, cpu, {.winograd = Winograd::Never}, weights, [] {});
}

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
  if (isScheduled)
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
  // So that a build is the same each time.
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

llvm::Error
SideProgram::call(size_t entry, ArrayRef<thunderc_value> arguments,
                  function_ref<void(size_t, ArrayRef<float>)> visit) const {
  std::vector<thunderc_value> results;
  if (llvm::Error error = call(entry, arguments, results))
    return error;
  for (auto [number, result] : llvm::enumerate(results)) {
    const thunderc_tensor &tensor = result.as.tensor;
    visit(number, ArrayRef(static_cast<const float *>(tensor.data),
                           llvm::product_of(ArrayRef(tensor.shape, tensor.ndim),
                                            int64_t{1})));
  }
  api().release(results.data(), results.size());
  return llvm::Error::success();
}
