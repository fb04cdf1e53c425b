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
  // The first is where `readable` copies a number from a GPU.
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

/// Writes the `thunderc_value`s of one call.
class ProgramEmitter::ValueWriter {
public:
  ValueWriter(ProgramEmitter &program, CustomOp op)
      : program(program), op(op) {}

  /// Returns the address of the first.
  Value write(ArrayRef<Tree> trees);

private:
  /// A value as far as it is known now, and the fields that each call stores
  /// over that, by their offsets.
  struct Draft {
    void setLater(const auto &field, Value word) {
      late.emplace_back(reinterpret_cast<const char *>(&field) -
                            reinterpret_cast<const char *>(&value),
                        word);
    }

    thunderc_value value = {};
    SmallVector<std::pair<int64_t, Value>> late;
  };

  Value take(int64_t bytes) {
    return program.offsetBy(program.arguments,
                            std::exchange(used, used + bytes));
  }
  void fill(Value place, const auto &numbers) {
    program.fill(place, llvm::map_to_vector(numbers, [&](const Expr &e) {
                   return program.number(e);
                 }));
  }
  Value array(ArrayRef<Expr> numbers) {
    Value place = take(std::ssize(numbers) * wordBytes);
    fill(place, numbers);
    return place;
  }
  void describe(const Tree &tree, Draft &draft);
  void describeConstant(const Tree::Constant &constant, Draft &draft);

  ProgramEmitter &program;
  CustomOp op;
  /// The bytes of `arguments` that are taken. See `countWords` for the first.
  int64_t used = wordBytes;
};

void ProgramEmitter::ValueWriter::describeConstant(
    const Tree::Constant &constant, Draft &draft) {
  thunderc_value &value = draft.value;
  if (const auto *string = std::get_if<std::string>(&constant)) {
    value.kind = THUNDERC_STRING;
    value.as.string.size = string->size();
    draft.setLater(value.as.string.data, program.text(*string + '\0'));
  } else if (const auto *real = std::get_if<double>(&constant)) {
    value.kind = THUNDERC_FLOAT;
    value.as.real = *real;
  } else if (const auto *integer = std::get_if<int64_t>(&constant)) {
    value.kind = THUNDERC_INT;
    value.as.integer = *integer;
  } else if (const auto *flag = std::get_if<bool>(&constant)) {
    value.kind = THUNDERC_BOOL;
    value.as.integer = *flag;
  }
}

void ProgramEmitter::ValueWriter::describe(const Tree &tree, Draft &draft) {
  thunderc_value &value = draft.value;
  draft.setLater(value.name, program.text(tree.name + '\0'));
  if (tree.kind == Tree::Kind::Tensor) {
    prims::TensorType type = typeOfSlot(op, tree.slot);
    thunderc_tensor &tensor = value.as.tensor;
    value.kind = THUNDERC_TENSOR;
    value.flags = tree.slot < op.getInputs().size() ? THUNDERC_READ_ONLY
                                                    : THUNDERC_WRITTEN;
    tensor.ndim = static_cast<int32_t>(type.getRank());
    tensor.dtype = describeDType(type.getDtype());
    draft.setLater(tensor.data, program.addressOf(op->getOperand(tree.slot)));
    draft.setLater(tensor.shape, array(type.getSizes()));
    draft.setLater(tensor.strides, array(contiguousStrides(type.getSizes())));
  } else if (tree.kind == Tree::Kind::Number) {
    DType dtype = typeOfSlot(op, tree.slot).getDtype();
    value.kind = runtime::numberKind(describeDType(dtype));
    draft.setLater(
        value.as,
        LLVM::LoadOp::create(program.b,
                             program.b.getIntegerType(8 * info(dtype).bytes),
                             program.readable(op->getOperand(tree.slot))));
  } else if (tree.kind == Tree::Kind::Constant) {
    describeConstant(tree.constant, draft);
  } else {
    value.kind = THUNDERC_LIST;
    value.as.collection.count = tree.items.size();
    draft.setLater(value.as.collection.items, write(tree.items));
  }
}

Value ProgramEmitter::ValueWriter::write(ArrayRef<Tree> trees) {
  using Words = std::array<int64_t, valueBytes / wordBytes>;
  Value first = take(std::ssize(trees) * valueBytes);
  for (auto [k, tree] : llvm::enumerate(trees)) {
    Value place = program.offsetBy(first, static_cast<int64_t>(k) * valueBytes);
    Draft draft;
    describe(tree, draft);
    fill(place, std::bit_cast<Words>(draft.value));
    for (auto [offset, word] : draft.late)
      LLVM::StoreOp::create(program.b, word, program.offsetBy(place, offset));
  }
  return first;
}

void ProgramEmitter::emit(CustomOp op) {
  std::vector<Tree> values = valuesOf(op);
  Value described = ValueWriter(*this, op).write(values);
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
