//===- FloatResults.cpp - Computing a module's tensors --------------------===//

#include "Running/FloatResults.h"

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/UniqueOps.h"

using namespace thunderc;
using mlir::func::FuncOp;

void thunderc::returnAsFloats(FuncOp entry, ArrayRef<Value> results) {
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

llvm::Expected<SideProgram>
thunderc::buildForFloats(mlir::ModuleOp module, StringRef cpu,
                         const WeightMatches &weights) {
  return SideProgram::build(module, cantFail(Cpu::create(cpu)),
                            {.winograd = Winograd::Never}, weights);
}

llvm::Error
thunderc::visitFloats(const SideProgram &program, size_t entry,
                      ArrayRef<thunderc_value> arguments,
                      function_ref<void(size_t, ArrayRef<float>)> visit) {
  std::vector<thunderc_value> results;
  if (llvm::Error error = program.call(entry, arguments, results))
    return error;
  for (auto [number, result] : llvm::enumerate(results)) {
    const thunderc_tensor &tensor = result.as.tensor;
    visit(number, ArrayRef(static_cast<const float *>(tensor.data),
                           llvm::product_of(ArrayRef(tensor.shape, tensor.ndim),
                                            int64_t{1})));
  }
  program.api().release(results.data(), results.size());
  return llvm::Error::success();
}
