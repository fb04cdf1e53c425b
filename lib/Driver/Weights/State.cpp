//===- State.cpp - Buffers that belong to the library ---------------------===//

#include "Weights/State.h"

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Signature.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using llvm::formatv;

static std::string describe(prims::TensorType type) {
  return info(type.getDtype()).name.str() + str(type.getSizes()) +
         " with strides " + str(type.getStrides());
}

static llvm::Error compare(const StateTensor &a, const StateTensor &b) {
  if (a.type != b.type)
    return llvm::createStringError(
        formatv("the state '{0}' is {1} in the entry '{2}', but {3} in '{4}'; "
                "export both from one model, or rename the buffer",
                a.name.key, describe(a.type), a.entry, describe(b.type),
                b.entry)
            .str());
  if (a.saved && b.saved &&
      (a.saved->dtype != b.saved->dtype || a.saved->bytes != b.saved->bytes))
    return llvm::createStringError(
        formatv("the state '{0}' was saved with other values for the entry "
                "'{1}' than for '{2}'; save both before running the model, or "
                "rename the buffer",
                a.name.key, a.entry, b.entry)
            .str());
  return llvm::Error::success();
}

llvm::Error thunderc::mergeState(std::vector<StateTensor> &state) {
  llvm::MapVector<StringRef, StateTensor> byKey;
  for (const StateTensor &tensor : state) {
    StateTensor &first = byKey.insert({tensor.name.key, tensor}).first->second;
    if (llvm::Error error = compare(first, tensor))
      return error;
    if (!first.saved)
      first = tensor;
  }
  state.clear();
  for (auto &[key, tensor] : byKey) {
    if (!tensor.saved)
      return llvm::createStringError("the program writes to '" + key +
                                     "', so that is state, but no weights file "
                                     "has the value that it starts from");
    state.push_back(tensor);
  }
  return llvm::Error::success();
}

void thunderc::addInitializer(
    mlir::ModuleOp module, ArrayRef<StateTensor> state,
    function_ref<Value(mlir::OpBuilder &, const StateTensor &)> load) {
  prims::Builder b(module.getLoc(), module.getContext());
  b.setInsertionPointToEnd(module.getBody());
  auto function =
      mlir::func::FuncOp::create(b, "initialize", b.getFunctionType({}, {}));
  b.setInsertionPointToEnd(function.addEntryBlock());
  Signature signature{.name = "",
                      .arguments = {.kind = Tree::Kind::Tuple},
                      .results = {.kind = Tree::Kind::Dict}};
  SmallVector<Value> results;
  for (const StateTensor &tensor : state) {
    bool isZero =
        tensor.saved->bytes.find_first_not_of('\0') == StringRef::npos;
    Value value =
        isZero ? b.full(tensor.type.getSizes(), tensor.type.getDtype(), 0.0)
               : load(b, tensor);
    signature.results.items.push_back(
        {.kind = Tree::Kind::Tensor,
         .name = tensor.name.key.str(),
         .slot = static_cast<unsigned>(results.size())});
    results.push_back(
        b.layout(value, LayoutRule::Strides, {}, tensor.type.getStrides()));
  }
  mlir::func::ReturnOp::create(b, results);
  function.setType(b.getFunctionType({}, ValueRange(results).getTypes()));
  signature.write(function);
}
