//===- Custom.cpp - Calling an operator of the user's ---------------------===//
//
// The call's `thunderc_value`s, and the arrays that they point to, are written
// to the array that kernels get their arguments in.
//
//===----------------------------------------------------------------------===//

#include "Host/Program.h"

#include "thunderc/Prims/Signature.h"
#include "thunderc/Prims/Strides.h"
#include "thunderc/Runtime/Values.h"

#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"

using namespace thunderc;
using namespace thunderc::codegen;
using kernel::CustomOp;
namespace LLVM = mlir::LLVM;

constexpr int64_t wordBytes = 8, valueBytes = sizeof(thunderc_value);

/// The operator's arguments, and then its results.
static std::vector<Tree> valuesOf(CustomOp op) {
  std::vector<Tree> values;
  for (const Tree &side : Tree::of(op.getArguments()).items)
    llvm::append_range(values, side.items);
  return values;
}

static prims::TensorType typeOfSlot(CustomOp op, unsigned slot) {
  return cast<prims::TensorType>(
      cast<mlir::TypeAttr>(op.getTypes()[slot]).getValue());
}

int64_t ProgramEmitter::countWords(CustomOp op) {
  // A GPU's numbers are fetched through the first.
  int64_t words = 1;
  for (const Tree &value : valuesOf(op))
    forEachNode(value, [&](const Tree &node) {
      words += valueBytes / wordBytes +
               (node.hasSlot() ? 2 * typeOfSlot(op, node.slot).getRank() : 0);
    });
  return words;
}

/// `mylib::scale` is `thunderc_operator_mylib_scale`.
static std::string symbolOf(StringRef name) {
  auto [scope, leaf] = name.split("::");
  std::string symbol = ("thunderc_operator_" + scope + "_" + leaf).str();
  llvm::replace(symbol, '.', '_');
  return symbol;
}

void ProgramEmitter::emit(CustomOp op) {
  int64_t used = wordBytes;
  auto take = [&](int64_t bytes) {
    return offsetBy(arguments, std::exchange(used, used + bytes));
  };
  auto array = [&](ArrayRef<Expr> numbers) {
    Value place = take(std::ssize(numbers) * wordBytes);
    fill(place,
         llvm::map_to_vector(numbers, [&](auto &e) { return number(e); }));
    return place;
  };
  auto describe = [&](auto &self, ArrayRef<Tree> trees) -> Value {
    Value first = take(std::ssize(trees) * valueBytes);
    for (auto [k, tree] : llvm::enumerate(trees)) {
      Value place = offsetBy(first, static_cast<int64_t>(k) * valueBytes);
      // What is known now goes into `value`, and the rest over it.
      thunderc_value value = {};
      SmallVector<std::pair<const void *, Value>> late{
          {static_cast<const void *>(&value.name), text(tree.name + '\0')}};
      auto put = [&](const auto &field, Value word) {
        late.emplace_back(static_cast<const void *>(&field), word);
      };
      if (tree.kind == Tree::Kind::Tensor) {
        prims::TensorType type = typeOfSlot(op, tree.slot);
        thunderc_tensor &tensor = value.as.tensor;
        value.kind = THUNDERC_TENSOR;
        value.flags = tree.slot < op.getInputs().size() ? THUNDERC_READ_ONLY
                                                        : THUNDERC_WRITTEN;
        tensor.ndim = static_cast<int32_t>(type.getRank());
        tensor.dtype = describeDType(type.getDtype());
        put(tensor.data, addressOf(op->getOperand(tree.slot)));
        put(tensor.shape, array(type.getSizes()));
        put(tensor.strides, array(contiguousStrides(type.getSizes())));
      } else if (tree.kind == Tree::Kind::Number) {
        DType dtype = typeOfSlot(op, tree.slot).getDtype();
        value.kind = runtime::numberKind(describeDType(dtype));
        put(value.as,
            LLVM::LoadOp::create(b, b.getIntegerType(8 * info(dtype).bytes),
                                 readable(op->getOperand(tree.slot))));
      } else if (tree.kind != Tree::Kind::Constant) {
        value.kind = THUNDERC_LIST;
        value.as.collection.count = tree.items.size();
        put(value.as.collection.items, self(self, tree.items));
      } else if (const auto *string =
                     std::get_if<std::string>(&tree.constant)) {
        value.kind = THUNDERC_STRING;
        value.as.string.size = string->size();
        put(value.as.string.data, text(*string + '\0'));
      } else if (const auto *real = std::get_if<double>(&tree.constant)) {
        value.kind = THUNDERC_FLOAT;
        value.as.real = *real;
      } else if (const auto *integer = std::get_if<int64_t>(&tree.constant)) {
        value.kind = THUNDERC_INT;
        value.as.integer = *integer;
      } else if (const auto *flag = std::get_if<bool>(&tree.constant)) {
        value.kind = THUNDERC_BOOL;
        value.as.integer = *flag;
      }
      fill(
          place,
          llvm::map_to_vector(
              std::bit_cast<std::array<int64_t, valueBytes / wordBytes>>(value),
              [&](int64_t word) { return number(word); }));
      for (auto [field, word] : late)
        LLVM::StoreOp::create(
            b, word,
            offsetBy(place, static_cast<const char *>(field) -
                                reinterpret_cast<const char *>(&value)));
    }
    return first;
  };
  std::vector<Tree> values = valuesOf(op);
  Value described = describe(describe, values);
  LLVM::LLVMFuncOp linked = *LLVM::lookupOrCreateFn(
      b, module, symbolOf(op.getName()), pointer, b.getI32Type());
  linked.setLinkage(LLVM::Linkage::ExternWeak);
  Value status = callRuntime(
      "thunderc_rt_operate", b.getI32Type(),
      {call, text(op.getName().str() + '\0'),
       LLVM::AddressOfOp::create(b, linked), described,
       number(std::ssize(values)),
       number(std::ssize(Tree::of(op.getArguments()).items.back().items))});
  returnUnless(
      LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq, status, number(0, 32)),
      [&] { return status; });
}
