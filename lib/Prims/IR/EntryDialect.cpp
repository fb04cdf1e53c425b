//===- EntryDialect.cpp - Verifying the entry dialect ---------------------===//

#include "thunderc/Prims/EntryDialect.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Symbolic/Syntax.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace thunderc;
using namespace thunderc::entry;
using mlir::LogicalResult;
using EmitError = function_ref<mlir::InFlightDiagnostic()>;

template <>
struct mlir::FieldParser<Expr> {
  static FailureOr<Expr> parse(AsmParser &parser) {
    Expr expr;
    if (parseExpr(parser, expr))
      return failure();
    return expr;
  }
};

#include "thunderc/Prims/EntryDialect.cpp.inc"
#include "thunderc/Prims/EntryEnum.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "thunderc/Prims/EntryAttrDef.cpp.inc"

void EntryDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "thunderc/Prims/EntryAttrDef.cpp.inc"
      >();
}

LogicalResult TreeAttr::verify(EmitError error, TreeKind kind, int32_t slot,
                               StringRef, StringRef, mlir::Attribute, Traits,
                               ArrayRef<TreeAttr> items) {
  if ((slot >= 0) != (kind <= TreeKind::Number))
    return error() << "tensors and numbers have a slot, and nothing else does";
  if (kind == TreeKind::Complex ? items.size() != 2
                                : kind < TreeKind::Tuple && !items.empty())
    return error() << "only collections have items, and a complex has two";
  return mlir::success();
}

LogicalResult SlotAttr::verify(EmitError error, prims::TensorType tensor,
                               SlotFlags, int32_t, Expr, StridesNeed,
                               uint64_t) {
  return tensor.hasStrides() ? mlir::success()
                             : error() << "a slot needs strides";
}

LogicalResult SignatureAttr::verify(EmitError error, StringRef, TreeAttr,
                                    TreeAttr, ArrayRef<TreeAttr>,
                                    ArrayRef<SlotAttr> inputs,
                                    ArrayRef<SlotAttr> outputs) {
  int32_t index = 0;
  for (SlotAttr slot : llvm::concat<const SlotAttr>(inputs, outputs))
    if (slot.getViewOf() >= index++)
      return error() << "a view's base must be an earlier slot";
  return mlir::success();
}

LogicalResult SymbolAttr::verify(EmitError error, Expr symbol, StringRef,
                                 StringRef, StringRef) {
  const Atom *atom = symbol.asAtom();
  return atom && atom->kind == AtomKind::Symbol
             ? mlir::success()
             : error() << "expected a symbol, not " << symbol.str();
}

LogicalResult CodeAttr::verify(EmitError error, Expr,
                               ArrayRef<unsigned> alignments,
                               ArrayRef<unsigned>, bool, bool) {
  for (unsigned bytes : alignments)
    if (bytes & (bytes - 1))
      return error() << "the alignment " << bytes << " is not a power of 2";
  return mlir::success();
}

static bool hasSlotsBelow(TreeAttr tree, int64_t end) {
  return tree.getSlot() < end &&
         llvm::all_of(
             tree.getItems(),
             [&](auto item) { return hasSlotsBelow(item, end); });
}

static bool describes(SignatureAttr signature, Operation *op) {
  int64_t inputs = std::ssize(signature.getInputs()),
          slots = inputs + std::ssize(signature.getOutputs());
  if (auto function = dyn_cast<mlir::func::FuncOp>(op)) {
    int64_t values = function.getNumArguments() + function.getNumResults();
    // Until `functionalize`, the slots are not listed.
    if (slots == 0)
      inputs = function.getNumArguments();
    else if (slots != values)
      return false;
    slots = values;
  }
  auto isInput = [&](TreeAttr tree) { return hasSlotsBelow(tree, inputs); };
  return isInput(signature.getArguments()) &&
         llvm::all_of(signature.getState(), isInput) &&
         hasSlotsBelow(signature.getResults(), slots);
}

LogicalResult
EntryDialect::verifyOperationAttribute(Operation *op,
                                       mlir::NamedAttribute attribute) {
  StringRef name = attribute.getName();
  mlir::Attribute value = attribute.getValue();
  bool isKnown = (name == signatureName && isa<SignatureAttr>(value)) ||
                 (name == sizesName && isa<SizesAttr>(value)) ||
                 (name == codeName && isa<CodeAttr>(value)) ||
                 (name == mayAliasName && entryOf(op) && entryOf(op) != op);
  if (!isKnown || !isa<mlir::FunctionOpInterface>(op))
    return op->emitOpError("cannot have this '") << name << "'";
  if (name != sizesName && name != codeName &&
      !describes(entryOf(op)->getAttrOfType<SignatureAttr>(signatureName), op))
    return op->emitOpError("does not have the slots of its signature");
  return mlir::success();
}
