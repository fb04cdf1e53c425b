//===- SideProgram.cpp - A module that the compiler runs itself -----------===//

#include "Quantize/SideProgram.h"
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
  module->setAttr(kernel::targetAttrName, cpu.describe(module.getContext()));
  Options options;
  Compiled compiled{.weights = weights};
  Prepare prepare;
  mlir::TimingScope untimed;
  if (failed(runPipeline(module, Level::Simplified, Level::Loops, options,
                         untimed, prepare)))
    return llvm::createStringError("cannot compile the program for this host");
  if (llvm::Error error =
          generate(module, *prepare, cpu, options, "", compiled))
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

llvm::Error
SideProgram::call(size_t entry, ArrayRef<thunderc_value> arguments,
                  function_ref<void(size_t, ArrayRef<float>)> visit) const {
  const thunderc_library &api = library->api();
  // So that a build is the same each time.
  thunderc_generator generator = {};
  thunderc_context context = {.size = sizeof(context),
                              .entry = entries()[entry]->name,
                              .generator = &generator};
  std::vector<thunderc_value> results(entries()[entry]->num_results);
  if (api.call(arguments.data(), arguments.size(), results.data(),
               results.size(), &context) != THUNDERC_OK)
    return llvm::createStringError(context.message);
  for (auto [number, result] : llvm::enumerate(results)) {
    const thunderc_tensor &tensor = result.as.tensor;
    visit(number, ArrayRef(static_cast<const float *>(tensor.data),
                           llvm::product_of(ArrayRef(tensor.shape, tensor.ndim),
                                            int64_t{1})));
  }
  api.release(results.data(), results.size());
  return llvm::Error::success();
}
