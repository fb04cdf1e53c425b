//===- Signature.cpp - The signature as an attribute ----------------------===//

#include "thunderc/Prims/Signature.h"
#include "thunderc/Prims/Types.h"

#include "mlir/IR/Builders.h"

using namespace thunderc;
using mlir::ArrayAttr;
using mlir::Attribute;
using mlir::DictionaryAttr;
using mlir::IntegerAttr;

static constexpr llvm::StringLiteral attributeName = "prims.signature";
/// In the order of Tree::Kind. Each is the key of the tree's content.
static constexpr llvm::StringLiteral kindNames[] = {
    "tensor", "number", "constant", "ignored", "tuple",
    "list",   "dict",   "slice",    "complex"};
/// In the order of the bits of Tree::Trait.
static constexpr llvm::StringLiteral traitNames[] = {
    "guarded",  "open",     "requires_grad", "requires_no_grad",
    "keywords", "captured", "unaliased"};
/// In the order of LayoutNeed::Strides.
static constexpr llvm::StringLiteral stridesNames[] = {
    "any", "reshaped", "copied", "same", "identical"};

static Attribute toAttr(mlir::Builder &b, const Tree::Constant &constant) {
  if (const auto *flag = std::get_if<bool>(&constant))
    return b.getBoolAttr(*flag);
  if (const auto *integer = std::get_if<int64_t>(&constant))
    return b.getI64IntegerAttr(*integer);
  if (const auto *real = std::get_if<double>(&constant))
    return b.getF64FloatAttr(*real);
  if (const auto *text = std::get_if<std::string>(&constant))
    return b.getStringAttr(*text);
  return b.getUnitAttr();
}

static Attribute toAttr(mlir::Builder &b, const Tree &tree) {
  Attribute content = toAttr(b, tree.constant);
  if (tree.kind <= Tree::Kind::Number)
    content = b.getI64IntegerAttr(tree.slot);
  else if (tree.kind >= Tree::Kind::Tuple)
    content = b.getArrayAttr(llvm::map_to_vector(
        tree.items, [&](const Tree &item) { return toAttr(b, item); }));
  mlir::NamedAttrList fields;
  fields.set(kindNames[llvm::to_underlying(tree.kind)], content);
  if (!tree.name.empty())
    fields.set("name", b.getStringAttr(tree.name));
  if (!tree.stateKey.empty())
    fields.set("key", b.getStringAttr(tree.stateKey));
  for (auto [bit, name] : llvm::enumerate(traitNames))
    if (tree.traits >> bit & 1)
      fields.set(name, b.getUnitAttr());
  return fields.getDictionary(b.getContext());
}

static Attribute toAttr(mlir::Builder &b, const Slot &slot) {
  mlir::NamedAttrList fields;
  fields.set("type",
             mlir::TypeAttr::get(prims::TensorType::get(
                 b.getContext(), slot.dtype, slot.sizes, slot.strides)));
  if (slot.written)
    fields.set("written", b.getUnitAttr());
  if (slot.isUnused)
    fields.set("unused", b.getUnitAttr());
  if (slot.viewOf) {
    fields.set("view_of", b.getI64IntegerAttr(*slot.viewOf));
    fields.set("offset",
               prims::ExprsAttr::get(b.getContext(), slot.viewOffset));
  }
  if (slot.alignment != 0)
    fields.set("alignment", b.getI64IntegerAttr(slot.alignment));
  if (slot.need.strides != runtime::LayoutNeed::Any)
    fields.set("strides", b.getStringAttr(stridesNames[slot.need.strides]));
  if (slot.need.joined != 0)
    fields.set("joined",
               b.getI64IntegerAttr(static_cast<int64_t>(slot.need.joined)));
  if (slot.need.startsStorage)
    fields.set("starts_storage", b.getUnitAttr());
  return fields.getDictionary(b.getContext());
}

void Signature::write(mlir::ModuleOp module) const {
  mlir::Builder b(module);
  mlir::NamedAttrList fields;
  fields.set("arguments", toAttr(b, arguments));
  fields.set("results", toAttr(b, results));
  auto list = [&](ArrayRef<Slot> part) {
    return b.getArrayAttr(llvm::map_to_vector(
        part, [&](const Slot &slot) { return toAttr(b, slot); }));
  };
  if (!slots.empty()) {
    fields.set("slots_in", list(ArrayRef(slots).take_front(numArgumentSlots)));
    fields.set("slots_out", list(ArrayRef(slots).drop_front(numArgumentSlots)));
  }
  if (workspaceBytes != 0)
    fields.set("workspace",
               prims::ExprsAttr::get(b.getContext(), workspaceBytes));
  module->setAttr(attributeName, fields.getDictionary(b.getContext()));
}

static Tree::Constant readConstant(Attribute attr) {
  if (auto flag = dyn_cast<mlir::BoolAttr>(attr))
    return flag.getValue();
  if (auto integer = dyn_cast<IntegerAttr>(attr))
    return integer.getValue().getSExtValue();
  if (auto real = dyn_cast<mlir::FloatAttr>(attr))
    return real.getValueAsDouble();
  if (auto text = dyn_cast<mlir::StringAttr>(attr))
    return text.str();
  return {};
}

static unsigned readUnsigned(IntegerAttr attr) {
  return attr.getValue().getLimitedValue(std::numeric_limits<int>::max());
}

static bool readTree(Attribute attr, Tree &tree) {
  auto fields = dyn_cast_if_present<DictionaryAttr>(attr);
  if (!fields)
    return false;
  if (auto name = fields.getAs<mlir::StringAttr>("name"))
    tree.name = name.str();
  if (auto key = fields.getAs<mlir::StringAttr>("key"))
    tree.stateKey = key.str();
  for (auto [bit, name] : llvm::enumerate(traitNames))
    tree.traits |= fields.contains(name) << bit;
  const auto *key = llvm::find_if(
      kindNames, [&](StringRef name) { return fields.contains(name); });
  if (key == std::end(kindNames))
    return false;
  tree.kind = static_cast<Tree::Kind>(key - kindNames);
  if (tree.kind <= Tree::Kind::Number) {
    auto slot = fields.getAs<IntegerAttr>(*key);
    tree.slot = slot ? readUnsigned(slot) : 0;
    return slot != nullptr;
  }
  if (tree.kind < Tree::Kind::Tuple) {
    tree.constant = readConstant(fields.get(*key));
    return true;
  }
  auto items = fields.getAs<ArrayAttr>(*key);
  return items && (tree.kind != Tree::Kind::Complex || items.size() == 2) &&
         llvm::all_of(items, [&](Attribute item) {
           return readTree(item, tree.items.emplace_back());
         });
}

static Expr readExpr(DictionaryAttr fields, StringRef name) {
  auto attr = fields.getAs<prims::ExprsAttr>(name);
  return attr && attr.getValue().size() == 1 ? attr.getValue().front() : 0;
}

static runtime::LayoutNeed readNeed(DictionaryAttr fields) {
  runtime::LayoutNeed need{.startsStorage = fields.contains("starts_storage")};
  auto strides = fields.getAs<mlir::StringAttr>("strides");
  for (auto [index, name] : llvm::enumerate(stridesNames))
    if (strides && strides == name)
      need.strides = static_cast<runtime::LayoutNeed::Strides>(index);
  if (auto joined = fields.getAs<IntegerAttr>("joined"))
    need.joined = joined.getValue().getLimitedValue();
  return need;
}

static bool readSlots(ArrayAttr list, std::vector<Slot> &slots) {
  for (Attribute attr : list ? list.getValue() : ArrayRef<Attribute>()) {
    auto fields = dyn_cast<DictionaryAttr>(attr);
    auto typeAttr = fields ? fields.getAs<mlir::TypeAttr>("type") : nullptr;
    auto type =
        typeAttr ? dyn_cast<prims::TensorType>(typeAttr.getValue()) : nullptr;
    if (!type || !type.hasStrides())
      return false;
    Slot slot{.dtype = type.getDtype(),
              .sizes = Exprs(type.getSizes()),
              .strides = Exprs(type.getStrides()),
              .written = fields.contains("written"),
              .viewOffset = readExpr(fields, "offset"),
              .need = readNeed(fields)};
    if (auto base = fields.getAs<IntegerAttr>("view_of"))
      slot.viewOf = readUnsigned(base);
    if (auto alignment = fields.getAs<IntegerAttr>("alignment"))
      slot.alignment = readUnsigned(alignment);
    slot.isUnused = fields.contains("unused");
    if (slot.viewOf && *slot.viewOf >= slots.size())
      return false;
    slots.push_back(std::move(slot));
  }
  return true;
}

mlir::FailureOr<Signature> Signature::read(mlir::ModuleOp module) {
  Signature signature;
  auto fields = module->getAttrOfType<DictionaryAttr>(attributeName);
  bool valid = fields &&
               readTree(fields.get("arguments"), signature.arguments) &&
               readTree(fields.get("results"), signature.results) &&
               readSlots(fields.getAs<ArrayAttr>("slots_in"), signature.slots);
  signature.numArgumentSlots = signature.slots.size();
  if (!valid ||
      !readSlots(fields.getAs<ArrayAttr>("slots_out"), signature.slots))
    return mlir::emitError(module.getLoc())
           << "the module needs a well-formed '" << attributeName << "'";
  signature.workspaceBytes = readExpr(fields, "workspace");
  return signature;
}
